#include "stream/catalog.h"

_Static_assert(sizeof(struct frame) == 3 * sizeof(uint64_t) + 4 * sizeof(uint32_t),
	       "a frame is hashed whole, so it must have no padding");

static void reserve_id_zero(struct catalog *cat)
{
	catalog_add_name(cat, SLICE(""));
	catalog_add_event(cat, SLICE(""), SLICE(""));
	catalog_add_dso(cat, SLICE(""), SLICE(""));
	catalog_add_frame(cat, &(struct frame){ 0 });
	intern_add(&cat->stacks, SLICE(""));
}

static void forget_all(struct catalog *cat)
{
	intern_fini(&cat->names);
	intern_fini(&cat->events);
	intern_fini(&cat->dsos);
	intern_fini(&cat->frames);
	intern_fini(&cat->stacks);
}

struct catalog *catalog_new(void)
{
	struct catalog *cat = xcalloc(1, sizeof(*cat));

	reserve_id_zero(cat);
	return cat;
}

void catalog_free(struct catalog *cat)
{
	if (cat)
		forget_all(cat);
	free(cat);
}

void catalog_clear(struct catalog *cat)
{
	forget_all(cat);
	reserve_id_zero(cat);
}

size_t catalog_size(const struct catalog *cat)
{
	return intern_size(&cat->names) + intern_size(&cat->events) + intern_size(&cat->dsos) +
	       intern_size(&cat->frames) + intern_size(&cat->stacks);
}

name_id catalog_add_name(struct catalog *cat, struct slice text)
{
	return intern_add(&cat->names, text);
}

name_id catalog_add_string(struct catalog *cat, const char *text)
{
	return catalog_add_name(cat, slice_of(text));
}

event_id catalog_add_event(struct catalog *cat, struct slice name, struct slice unit)
{
	struct event event = { catalog_add_name(cat, name), catalog_add_name(cat, unit) };

	return intern_add(&cat->events, KEY_OF(event));
}

dso_id catalog_add_dso(struct catalog *cat, struct slice path, struct slice build_id)
{
	struct dso dso = { catalog_add_name(cat, path), catalog_add_name(cat, build_id) };

	return intern_add(&cat->dsos, KEY_OF(dso));
}

frame_id catalog_add_frame(struct catalog *cat, const struct frame *frame)
{
	struct frame kept = *frame;

	if (cat->kept_addresses == ADDRESSES_NONE ||
	    (cat->kept_addresses == ADDRESSES_OF_UNNAMED && frame->symbol))
		kept.address = kept.offset = 0;
	return intern_add(&cat->frames, KEY_OF(kept));
}

stack_id catalog_add_stack(struct catalog *cat, const frame_id *root_first, size_t depth)
{
	struct slice bytes = { (const char *)root_first, depth * sizeof(*root_first) };

	return intern_add(&cat->stacks, bytes);
}

frame_id catalog_add_symbol(struct catalog *cat, struct slice symbol, uint64_t flags)
{
	struct frame frame = { .symbol = catalog_add_name(cat, symbol), .flags = flags };

	return catalog_add_frame(cat, &frame);
}

event_id catalog_add_perf_event(struct catalog *cat, struct slice name)
{
	/* Modifiers and terms may follow: "cpu-clock:u", "task-clock/period=1000/". */
	struct slice rest = name;
	bool is_clock = (slice_strip_prefix(&rest, SLICE("cpu-clock")) ||
			 slice_strip_prefix(&rest, SLICE("task-clock"))) &&
			(!rest.len || rest.ptr[0] == ':' || rest.ptr[0] == '/');

	return catalog_add_event(cat, name, is_clock ? SLICE(UNIT_NS) : SLICE(UNIT_COUNT));
}
