#include "stream/catalog.h"

#include <stdatomic.h>

_Static_assert(sizeof(struct frame) == 3 * sizeof(uint64_t) + 4 * sizeof(uint32_t),
	       "a frame is hashed whole, so it must have no padding");

static void start_afresh(struct catalog *cat)
{
	static atomic_uint_fast64_t generations;

	cat->generation = ++generations;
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
	cat->last_dso = 0;
}

struct catalog *catalog_new(void)
{
	struct catalog *cat = xcalloc(1, sizeof(*cat));

	start_afresh(cat);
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
	start_afresh(cat);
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

static enum event_levels levels_of(struct slice modifiers)
{
	bool user = slice_find(modifiers, 'u'), kernel = slice_find(modifiers, 'k');

	return user == kernel ? LEVELS_ALL : user ? LEVELS_USER : LEVELS_KERNEL;
}

event_id catalog_add_stated_event(struct catalog *cat, name_id name, name_id unit,
				  name_id kind_word)
{
	struct slice text = catalog_name(cat, name);
	struct event_name parts = event_name_split(text);
	struct event event = {
		.name = name,
		.unit = unit,
		.kind = kind_word ? event_kind_parse(catalog_name(cat, kind_word))
				  : event_kind_derive(text, catalog_name(cat, unit)),
		.quantity = catalog_add_name(cat, event_quantity(text)),
		.pmu = catalog_add_name(cat, parts.pmu),
		.levels = levels_of(parts.modifiers),
	};

	event.kind_word = kind_word ?: catalog_add_string(cat, event_kind_word(event.kind));
	return intern_add(&cat->events, KEY_OF(event));
}

event_id catalog_add_event(struct catalog *cat, struct slice name, struct slice unit)
{
	return catalog_add_stated_event(cat, catalog_add_name(cat, name),
					catalog_add_name(cat, unit), 0);
}

event_id catalog_add_event_of_kind(struct catalog *cat, struct slice name, struct slice unit,
				   enum event_kind kind)
{
	return catalog_add_stated_event(cat, catalog_add_name(cat, name),
					catalog_add_name(cat, unit),
					catalog_add_string(cat, event_kind_word(kind)));
}

dso_id catalog_add_dso(struct catalog *cat, struct slice path, struct slice build_id)
{
	const struct dso *last = cat->last_dso ? catalog_dso(cat, cat->last_dso) : NULL;

	if (last && slice_equal(catalog_name(cat, last->path), path) &&
	    slice_equal(catalog_name(cat, last->build_id), build_id))
		return cat->last_dso;

	struct dso dso = { catalog_add_name(cat, path), catalog_add_name(cat, build_id) };

	return cat->last_dso = intern_add(&cat->dsos, KEY_OF(dso));
}

static void drop_unkept_address(const struct catalog *cat, struct frame *frame)
{
	if (cat->kept_addresses == ADDRESSES_NONE ||
	    (cat->kept_addresses == ADDRESSES_OF_UNNAMED && frame->symbol))
		frame->address = frame->offset = 0;
}

frame_id catalog_add_frame(struct catalog *cat, const struct frame *frame)
{
	struct frame kept = *frame;

	drop_unkept_address(cat, &kept);
	return intern_add(&cat->frames, KEY_OF(kept));
}

void catalog_add_frames(struct catalog *cat, struct frame *frames, size_t count, frame_id *ids)
{
	struct slice keys[CATALOG_MAX_AT_ONCE];

	for (size_t i = 0; i < count; i++) {
		drop_unkept_address(cat, &frames[i]);
		keys[i] = KEY_OF(frames[i]);
	}
	intern_add_many(&cat->frames, keys, count, ids);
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
	return catalog_add_event(cat, name,
				 event_name_is_clock(name) ? SLICE(UNIT_NS) : SLICE(UNIT_COUNT));
}
