#include "import/gpu/definitions.h"

#include <inttypes.h>

#include "import/gpu/graft.h"
#include "import/guest/plumbing.h"
#include "import/guest/trim.h"
#include "stream/gpu_names.h"
#include "symbols/demangle.h"

struct definition_place {
	enum raw_kind kind; /* 0 if not defined */
	uint32_t index;
};

struct definition {
	enum raw_kind kind;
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
			struct call call, labelled; /* the second has the marker of backward work */
			bool is_autograd, has_node;
		} stack;
		struct shape shape;
	};
};

struct frame_list {
	VEC(frame_id) ids;
	name_id comm;
	bool has_node; /* of autograd */
};

static void frame_list_fini(struct frame_list *list)
{
	vec_fini(&list->ids);
}

void definitions_fini(struct definitions *defs)
{
	vec_fini(&defs->by_id);
	for (size_t kind = 0; kind < ARRAY_LEN(defs->by_kind); kind++)
		vec_fini(&defs->by_kind[kind]);
	qualifier_fini(&defs->qualifier);
	map_fini(&defs->dimensions);
}

static struct definition *find(struct definitions *defs, uint32_t id, enum raw_kind kind)
{
	if (id >= defs->by_id.len || defs->by_id.items[id].kind != kind)
		return NULL;
	return &defs->by_kind[kind].items[defs->by_id.items[id].index];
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
	case RAW_FRAME_OLD_PYTHON:
		return (struct frame){ .symbol = text_of(defs, raw->name),
				       .file = text_of(defs, raw->file),
				       .line = raw->line,
				       .flags = FRAME_PYTHON };
	case RAW_FRAME_RANGE:
		return (struct frame){ .symbol = text_of(defs, raw->name), .flags = FRAME_RANGE };
	case RAW_FRAME_TRUNCATED:
		return (struct frame){ .symbol = catalog_add_string(defs->cat, MARKER_TRUNCATED),
				       .flags = FRAME_MARKER };
	default:
		return (struct frame){ .address = raw->vaddr };
	}
}

static frame_id backward_marker(struct catalog *cat)
{
	return catalog_add_symbol(cat, SLICE(MARKER_BACKWARD), FRAME_MARKER);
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
	} else if (raw->type == RAW_FRAME_BACKWARD) {
		struct frame node = { .symbol = text_of(defs, raw->name) };

		frames[count++] = backward_marker(defs->cat);
		if (node.symbol)
			frames[count++] = catalog_add_frame(defs->cat, &node);
	} else if (raw->type != RAW_FRAME_THREAD) {
		struct frame frame = describe(defs, raw);

		if (raw->type == RAW_FRAME_OLD_PYTHON)
			frame.symbol = qualifier_name(&defs->qualifier, defs->cat, &frame);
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

		if (def && (def->frame.raw.type == RAW_FRAME_PYTHON ||
			    def->frame.raw.type == RAW_FRAME_OLD_PYTHON))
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

		if (def->frame.raw.type == RAW_FRAME_THREAD)
			to->comm = text_of(defs, def->frame.raw.name);
		to->has_node |= def->frame.raw.type == RAW_FRAME_BACKWARD;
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
	struct call call = { .api = text_of(defs, raw.api), .comm = frames.comm };
	name_id last = stack.depth ? catalog_frame(cat, stack.frames[stack.depth - 1])->symbol : 0;

	/* The driver's entry points are mostly reached through pointers, and have no symbols. */
	if (call.api && call.api != last)
		call.stack = graft_leaf(
			cat, stack, catalog_add_frame(cat, &(struct frame){ .symbol = call.api }));
	else
		call.stack = catalog_add_stack(cat, stack.frames, stack.depth);

	bool is_autograd = starts_in_autograd(cat, stack) ||
			   slice_starts_with(catalog_name(cat, call.comm), SLICE(AUTOGRAD_THREAD));

	return (struct definition){ RAW_STACK,
				    .stack = { call, { 0 }, is_autograd, frames.has_node } };
}

name_id definitions_dimensions(struct definitions *defs, uint32_t x, uint16_t y, uint16_t z)
{
	uint64_t *known = map_put(&defs->dimensions, map_key(x, (uint32_t)y << 16 | z));

	if (unlikely(!*known)) {
		AUTO_FREE char *text = xasprintf("%" PRIu32 ",%u,%u", x, y, z);

		*known = catalog_add_string(defs->cat, text);
	}
	return (name_id)*known;
}

/* A migration has no launch, so its whole stack is made here. */
static stack_id migration_stack(struct catalog *cat, stack_id allocated_at, name_id direction)
{
	AUTO_FREE char *name = xasprintf("memcpy %s", catalog_name(cat, direction).ptr);
	frame_id leaf = catalog_add_symbol(cat, slice_of(name), FRAME_GPU);

	return graft(cat, catalog_stack(cat, allocated_at),
		     catalog_add_symbol(cat, SLICE(MARKER_MIGRATION), FRAME_MARKER),
		     (struct stack){ &leaf, 1 });
}

static struct definition define_shape(struct definitions *defs, const struct raw_record *record)
{
	struct raw_shape raw = RAW_FIELDS(record, shape);
	struct shape shape = { raw.type,
			       { .device = raw.device,
				 .stream = raw.stream,
				 .graph = raw.graph ? raw.graph : UNKNOWN,
				 .node = raw.graph ? raw.node : UNKNOWN,
				 .bytes = UNKNOWN },
			       *definitions_call(defs, raw.maker, false) };

	if (raw.type == RAW_SHAPE_KERNEL) {
		shape.work.name = definitions_kernel(defs, raw.name);
		shape.work.grid =
			definitions_dimensions(defs, (uint32_t)raw.size, raw.grid_y, raw.grid_z);
		shape.work.block =
			definitions_dimensions(defs, raw.block_x, raw.block_y, raw.block_z);
	} else {
		shape.work.bytes = (int64_t)MIN(raw.size, INT64_MAX);
		shape.work.direction = text_of(defs, raw.name);
	}
	if (raw.type == RAW_SHAPE_MIGRATION)
		shape.maker.stack =
			migration_stack(defs->cat, shape.maker.stack, shape.work.direction);
	return (struct definition){ RAW_SHAPE, .shape = shape };
}

const struct shape *definitions_shape(struct definitions *defs, uint32_t id)
{
	const struct definition *def = find(defs, id, RAW_SHAPE);

	return def ? &def->shape : NULL;
}

static struct definition define(struct definitions *defs, const struct raw_record *record)
{
	struct definition def = { .kind = record->kind };

	if (record->kind == RAW_MODULE)
		return define_module(defs, record);
	if (record->kind == RAW_STACK)
		return define_stack(defs, record);
	if (record->kind == RAW_SHAPE)
		return define_shape(defs, record);
	if (record->kind == RAW_TEXT)
		def.text.name = catalog_add_name(defs->cat, RAW_TAIL(record, text, text));
	else
		def.frame.raw = RAW_FIELDS(record, frame);
	return def;
}

static void forget(struct definitions *defs)
{
	defs->by_id.len = 0;
	for (size_t kind = 0; kind < ARRAY_LEN(defs->by_kind); kind++)
		defs->by_kind[kind].len = 0;
}

void definitions_add(struct definitions *defs, const struct raw_record *record)
{
	/* Every definition starts as a text does. */
	uint32_t id = record->kind == RAW_FORGET ? 0 : RAW_FIELDS(record, text).id;

	/* An id that comes again means that a RAW_FORGET was lost to damage. */
	if (record->kind == RAW_FORGET || (id < defs->by_id.len && defs->by_id.items[id].kind))
		forget(defs);
	if (!id || id > RAW_MAX_ID)
		return;

	struct definition def = define(defs, record);

	*vec_at(&defs->by_id, id) =
		(struct definition_place){ def.kind, (uint32_t)defs->by_kind[def.kind].len };
	vec_push(&defs->by_kind[def.kind], def);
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

const struct call *definitions_call(struct definitions *defs, uint32_t id, bool on_autograd_thread)
{
	static const struct call unknown;
	struct definition *def = find(defs, id, RAW_STACK);

	if (!def)
		return &unknown;
	if (def->stack.has_node || (!on_autograd_thread && !def->stack.is_autograd))
		return &def->stack.call;
	if (!def->stack.labelled.stack) {
		def->stack.labelled = def->stack.call;
		def->stack.labelled.stack =
			graft(defs->cat, (struct stack){ 0 }, backward_marker(defs->cat),
			      catalog_stack(defs->cat, def->stack.call.stack));
	}
	return &def->stack.labelled;
}
