#include "import/guest/definitions.h"

#include "import/guest/plumbing.h"
#include "import/guest/trim.h"
#include "join/gpu/graft.h"
#include "symbols/demangle.h"

struct definition {
	enum raw_kind kind; /* 0 if not defined */
	union {
		struct {
			name_id name;
			frame_id as_kernel;
		} text;
		struct {
			struct binary *binary;
			unsigned flags;
		} module;
		struct {
			struct raw_frame raw;
			bool is_named;
			stack_id named; /* the frames that it stands for, inlined ones included */
		} frame;
		struct {
			struct call call;
			bool is_autograd;
			stack_id labelled;
		} stack;
	};
};

struct frame_list {
	VEC(frame_id) ids;
};

static void frame_list_fini(struct frame_list *list)
{
	vec_fini(&list->ids);
}

void definitions_fini(struct definitions *defs)
{
	vec_fini(&defs->by_id);
}

static struct definition *find(struct definitions *defs, uint32_t id, enum raw_kind kind)
{
	return id < defs->by_id.len && defs->by_id.items[id].kind == kind ? &defs->by_id.items[id]
									  : NULL;
}

static name_id text_of(struct definitions *defs, uint32_t id)
{
	const struct definition *def = find(defs, id, RAW_TEXT);

	return def ? def->text.name : 0;
}

static const struct definition *module_of(struct definitions *defs, const struct raw_frame *frame)
{
	return frame->type == RAW_FRAME_NATIVE ? find(defs, frame->file, RAW_MODULE) : NULL;
}

static struct definition define_module(struct definitions *defs, const struct raw_record *record)
{
	struct raw_module raw = RAW_FIELDS(record, module);
	struct binary_id id = {
		.kind = BINARY_ELF,
		.path = catalog_name(defs->cat, text_of(defs, raw.path)),
		.build_id = { (const char *)raw.build_id, MIN(raw.build_id_size, BUILD_ID_MAX) },
	};

	return (struct definition){ RAW_MODULE,
				    .module = { binaries_add(defs->binaries, &id), raw.flags } };
}

static struct frame describe(struct definitions *defs, const struct raw_frame *raw)
{
	switch (raw->type) {
	case RAW_FRAME_PYTHON:
		return (struct frame){ .symbol = text_of(defs, raw->name),
				       .file = text_of(defs, raw->file),
				       .line = raw->line,
				       .flags = FRAME_PYTHON };
	case RAW_FRAME_RANGE:
		return (struct frame){ .symbol = text_of(defs, raw->name), .flags = FRAME_RANGE };
	case RAW_FRAME_TRUNCATED:
		return (struct frame){ .symbol = catalog_add_string(defs->cat, "[truncated]"),
				       .flags = FRAME_MARKER };
	default:
		return (struct frame){ .address = raw->vaddr };
	}
}

static stack_id name_frame(struct definitions *defs, const struct raw_frame *raw)
{
	const struct definition *module = module_of(defs, raw);
	frame_id frames[BINARY_MAX_FRAMES];
	size_t count = 0;

	if (module) {
		struct place place = { raw->vaddr, .is_return = true, .is_vaddr = true };
		size_t found = binary_frames(module->module.binary, place, defs->cat, frames);

		for (size_t i = 0; i < found; i++)
			if (defs->options->show_plumbing || plumbing_keeps(defs->cat, &frames[i]))
				frames[count++] = frames[i];
	} else {
		struct frame frame = describe(defs, raw);

		frames[count++] = catalog_add_frame(defs->cat, &frame);
	}
	return catalog_add_stack(defs->cat, frames, count);
}

static uint32_t stack_frame_id(const struct raw_record *record, size_t index)
{
	uint32_t id;

	memcpy(&id, record->bytes.ptr + sizeof(struct raw_stack) + index * sizeof(id), sizeof(id));
	return id;
}

static bool has_python(struct definitions *defs, const struct raw_record *record, size_t depth)
{
	for (size_t i = 0; i < depth; i++) {
		const struct definition *def = find(defs, stack_frame_id(record, i), RAW_FRAME);

		if (def && def->frame.raw.type == RAW_FRAME_PYTHON)
			return true;
	}
	return false;
}

/* Where there are no Python frames to stand for the interpreter's own, those stay. */
static void name_stack(struct definitions *defs, const struct raw_record *record, size_t depth,
		       struct frame_list *to)
{
	bool hides = !defs->options->show_interpreter && has_python(defs, record, depth);

	for (size_t i = 0; i < depth && to->ids.len < STACK_MAX_DEPTH - BINARY_MAX_FRAMES; i++) {
		struct definition *def = find(defs, stack_frame_id(record, i), RAW_FRAME);

		if (!def) {
			vec_push(&to->ids, 0);
			continue;
		}

		const struct definition *module = module_of(defs, &def->frame.raw);
		unsigned flags = module ? module->module.flags : 0;

		if (flags & RAW_MODULE_PROFILER)
			return;
		if (hides && (flags & RAW_MODULE_INTERPRETER))
			continue;
		if (!def->frame.is_named)
			def->frame.named = name_frame(defs, &def->frame.raw);
		def->frame.is_named = true;

		struct stack named = catalog_stack(defs->cat, def->frame.named);

		for (size_t j = 0; j < named.depth; j++)
			vec_push(&to->ids, named.frames[j]);
	}
}

/*
 * Not every PyTorch names its backward threads. Engine::thread_main() is no sign of one, as the
 * caller of backward() runs that too.
 */
static bool starts_in_autograd(const struct catalog *cat, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		struct slice symbol =
			catalog_name(cat, catalog_frame(cat, stack.frames[i])->symbol);

		if (slice_starts_with(symbol, SLICE("torch::autograd::")) &&
		    slice_search(symbol, SLICE("Engine::thread_init")))
			return true;
	}
	return false;
}

static struct definition define_stack(struct definitions *defs, const struct raw_record *record)
{
	struct catalog *cat = defs->cat;
	struct raw_stack raw = RAW_FIELDS(record, stack);
	size_t room = (record->bytes.len - sizeof(raw)) / sizeof(uint32_t);
	SCOPED(frame_list) frames = { 0 };

	name_stack(defs, record, MIN(raw.depth, room), &frames);

	struct stack stack =
		trim_launch_stack(cat, (struct stack){ frames.ids.items, frames.ids.len });
	struct call call = { .api = text_of(defs, raw.api) };
	name_id last = stack.depth ? catalog_frame(cat, stack.frames[stack.depth - 1])->symbol : 0;

	/* The driver's entry points are mostly reached through pointers, and have no symbols. */
	if (call.api && call.api != last)
		call.stack = graft_leaf(
			cat, stack, catalog_add_frame(cat, &(struct frame){ .symbol = call.api }));
	else
		call.stack = catalog_add_stack(cat, stack.frames, stack.depth);

	bool is_autograd = starts_in_autograd(cat, stack);

	return (struct definition){ RAW_STACK, .stack = { call, is_autograd, 0 } };
}

static struct definition define(struct definitions *defs, const struct raw_record *record)
{
	struct definition def = { .kind = record->kind };

	if (record->kind == RAW_MODULE)
		return define_module(defs, record);
	if (record->kind == RAW_STACK)
		return define_stack(defs, record);
	if (record->kind == RAW_TEXT)
		def.text.name = catalog_add_name(defs->cat, RAW_TAIL(record, text, text));
	else
		def.frame.raw = RAW_FIELDS(record, frame);
	return def;
}

void definitions_add(struct definitions *defs, const struct raw_record *record)
{
	/* Every definition starts as a text does. */
	uint32_t id = record->kind == RAW_FORGET ? 0 : RAW_FIELDS(record, text).id;

	/* An id that comes again means that a RAW_FORGET was lost to damage. */
	if (record->kind == RAW_FORGET || (id < defs->by_id.len && defs->by_id.items[id].kind))
		defs->by_id.len = 0;
	if (!id || id > RAW_MAX_ID)
		return;

	struct definition def = define(defs, record);

	*vec_at(&defs->by_id, id) = def;
}

frame_id definitions_kernel(struct definitions *defs, uint32_t id)
{
	struct definition *def = find(defs, id, RAW_TEXT);

	if (!def)
		return catalog_add_symbol(defs->cat, SLICE(""), FRAME_GPU);
	if (unlikely(!def->text.as_kernel)) {
		SCOPED(buf) name = { 0 };

		demangle(catalog_name(defs->cat, def->text.name).ptr, DEMANGLE_SHORT, &name);
		def->text.as_kernel = catalog_add_symbol(defs->cat, buf_slice(&name), FRAME_GPU);
	}
	return def->text.as_kernel;
}

static stack_id label_autograd(struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);
	SCOPED(frame_list) frames = { 0 };

	vec_push(&frames.ids, catalog_add_symbol(cat, SLICE("[autograd backward]"), FRAME_MARKER));
	for (size_t i = 0; i < stack.depth; i++)
		vec_push(&frames.ids, stack.frames[i]);
	return catalog_add_stack(cat, frames.ids.items, MIN(frames.ids.len, STACK_MAX_DEPTH));
}

struct call definitions_call(struct definitions *defs, uint32_t id, bool on_autograd_thread)
{
	struct definition *def = find(defs, id, RAW_STACK);

	if (!def)
		return (struct call){ 0 };
	if (!on_autograd_thread && !def->stack.is_autograd)
		return def->stack.call;
	if (!def->stack.labelled)
		def->stack.labelled = label_autograd(defs->cat, def->stack.call.stack);
	return (struct call){ def->stack.labelled, def->stack.call.api };
}
