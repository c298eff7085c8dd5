#include "import/sampler/stacks.h"

#include <inttypes.h>
#include <stdio.h>

#include "import/guest/plumbing.h"

#define MARKER_UNKNOWN_KERNEL "[kernel]"
#define MARKER_SAMPLER "[perfpipe sampler]"
#define MAX_IDS (1u << 24)
#define MAP_PATH_SIZE 32

struct sampler_definition {
	enum sample_kind kind;
	union {
		struct {
			struct binary *binary;
			unsigned flags;
		} module;
		struct {
			name_id name, file;
		} function;
		struct {
			uint64_t place;
			uint32_t parent, owner;
			bool has_python;       /* it or a caller */
			stack_id stack;	       /* that ends here, once it is known */
			frame_id python_frame; /* likewise */
		} node;
	};
};

struct kernel_part {
	uint64_t start, size;
	struct binary *binary;
};

void sampler_stacks_fini(struct sampler_stacks *stacks)
{
	vec_for_each(&stacks->named_places, places)
		map_fini(places);
	vec_fini(&stacks->named_places);
	vec_fini(&stacks->by_id);
	qualifier_fini(&stacks->qualifier);
	vec_fini(&stacks->kernel_parts);
	vec_fini(&stacks->path);
	vec_fini(&stacks->frames);
}

static size_t parse_hex(const char *hex, char bytes[BUILD_ID_MAX])
{
	size_t count = 0;

	for (; count < BUILD_ID_MAX && strspn(hex, "0123456789abcdef") >= 2; hex += 2)
		bytes[count++] = (char)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	return count;
}

void sampler_stacks_add_kernel(struct sampler_stacks *stacks, struct slice text)
{
	for (struct slice line; slice_split(&text, '\n', &line);) {
		struct slice path, start, size;
		char build_id[BUILD_ID_MAX];

		if (!slice_split(&line, ' ', &path) || !slice_split(&line, ' ', &start) ||
		    !slice_split(&line, ' ', &size) || !line.ptr)
			continue;

		AUTO_FREE char *hex = xasprintf("%.*s", SLICE_ARGS(line));
		bool is_module = stacks->kernel_parts.len;
		struct binary_id id = {
			.kind = is_module ? BINARY_MODULE : BINARY_KERNEL,
			.path = path,
			.build_id = { build_id, parse_hex(hex, build_id) },
			.anchor = is_module ? SLICE("") : SLICE("_text"),
			.address = strtoull(start.ptr, NULL, 16),
		};

		vec_push(&stacks->kernel_parts,
			 (struct kernel_part){ id.address, strtoull(size.ptr, NULL, 16),
					       binaries_add(stacks->binaries, &id) });
	}
}

void sampler_stacks_restart(struct sampler_stacks *stacks, const struct sample_header *header)
{
	stacks->header = *header;
	stacks->by_id.len = 0;
	vec_push(&stacks->by_id, (struct sampler_definition){ 0 });
}

static bool is_node(enum sample_kind kind)
{
	return kind >= SAMPLE_NATIVE && kind <= SAMPLE_TRUNCATED;
}

static struct sampler_definition *find(struct sampler_stacks *stacks, uint32_t id)
{
	return &stacks->by_id.items[id < stacks->by_id.len ? id : 0];
}

/* Takes a terminated text off @rest. */
static struct slice take_text(struct slice *rest)
{
	struct slice text = { 0 };

	slice_split(rest, '\0', &text);
	return text;
}

static void define_module(struct sampler_stacks *stacks, struct slice record,
			  struct sampler_definition *def)
{
	struct slice rest = slice_skip(record, sizeof(struct sample_module));
	struct sample_module raw;

	memcpy(&raw, record.ptr, sizeof(raw));

	struct binary_id id = {
		.kind = raw.flags & MODULE_VDSO ? BINARY_VDSO : BINARY_ELF,
		.path = take_text(&rest),
		.build_id = { (const char *)raw.build_id, MIN(raw.build_id_size, BUILD_ID_MAX) },
	};

	def->module.binary = binaries_add(stacks->binaries, &id);
	def->module.flags = raw.flags;
	if (!(raw.flags & MODULE_SAMPLER))
		binary_prefetch(def->module.binary);
}

static bool define_node(struct sampler_stacks *stacks, struct slice record,
			struct sampler_definition *def)
{
	struct sample_node raw;

	memcpy(&raw, record.ptr, sizeof(raw));
	if (raw.parent && !is_node(find(stacks, raw.parent)->kind))
		return false;
	def->node.place = raw.place;
	def->node.parent = raw.parent;
	def->node.owner = raw.owner;
	def->node.has_python = def->kind == SAMPLE_PYTHON ||
			       (raw.parent && find(stacks, raw.parent)->node.has_python);
	def->node.stack = def->node.python_frame = 0;
	return true;
}

bool sampler_stacks_define(struct sampler_stacks *stacks, enum sample_kind kind,
			   struct slice record)
{
	struct sampler_definition def = { .kind = kind };

	if (kind == SAMPLE_FUNCTION) {
		struct slice rest = slice_skip(record, sizeof(struct sample_function));

		def.function.name = catalog_add_name(stacks->cat, take_text(&rest));
		def.function.file = catalog_add_name(stacks->cat, take_text(&rest));
	} else if (kind == SAMPLE_MODULE) {
		if (record.len < sizeof(struct sample_module))
			return false;
		define_module(stacks, record, &def);
	} else if (record.len < sizeof(struct sample_node) || !define_node(stacks, record, &def)) {
		return false;
	}
	vec_push(&stacks->by_id, def);
	return stacks->by_id.len < MAX_IDS;
}

/* A frame that made no call has its own address, and is kept even if it is plumbing. */
static void add_code(struct sampler_stacks *stacks, struct binary *binary, struct place place)
{
	struct map *places = vec_at(&stacks->named_places, binary_number(binary));
	uint64_t key = (place.address << 1 | place.is_return) ^ (uint64_t)place.version << 48;
	const uint64_t *known = map_get(places, key);
	stack_id id = known ? (stack_id)*known : 0;

	if (!known) {
		frame_id frames[BINARY_MAX_FRAMES];
		size_t count = 0, found = binary_frames(binary, place, stacks->cat, frames);

		for (size_t i = 0; i < found; i++)
			if (stacks->options->show_plumbing ||
			    plumbing_keeps(stacks->cat, &frames[i]) ||
			    (!place.is_return && i + 1 == found))
				frames[count++] = frames[i];
		id = catalog_add_stack(stacks->cat, frames, count);
		*map_put(places, key) = id;
	}

	struct stack named = catalog_stack(stacks->cat, id);

	for (size_t i = 0; i < named.depth; i++)
		vec_push(&stacks->frames, named.frames[i]);
}

static struct place place_of(const struct sampler_definition *node, bool is_leaf)
{
	return (struct place){ node->node.place - is_leaf, .is_return = !is_leaf };
}

static struct slice map_path(const struct sampler_stacks *stacks, char path[MAP_PATH_SIZE])
{
	snprintf(path, MAP_PATH_SIZE, "/tmp/perf-%" PRIu32 ".map", stacks->header.pid);
	return slice_of(path);
}

static void add_generated(struct sampler_stacks *stacks, struct place place, int64_t time_ns)
{
	char path[MAP_PATH_SIZE];
	struct binary_id id = { .kind = BINARY_JIT, .path = map_path(stacks, path) };
	struct binary *binary = binaries_add(stacks->binaries, &id);

	place.version = binary_version(binary, place.address - place.is_return, time_ns);
	stacks->depends_on_time |= place.version != 0;
	add_code(stacks, binary, place);
}

static void add_frame(struct sampler_stacks *stacks, struct frame frame)
{
	vec_push(&stacks->frames, catalog_add_frame(stacks->cat, &frame));
}

/* It is the same function as its compiled code. */
static void add_interpreted(struct sampler_stacks *stacks, name_id name)
{
	char path[MAP_PATH_SIZE];
	dso_id dso = catalog_add_dso(stacks->cat, map_path(stacks, path), SLICE(""));

	add_frame(stacks, (struct frame){ .symbol = name, .dso = dso, .flags = FRAME_JIT });
}

static void add_marker(struct sampler_stacks *stacks, const char *name, uint64_t flags)
{
	add_frame(stacks, (struct frame){ .symbol = catalog_add_string(stacks->cat, name),
					  .flags = FRAME_MARKER | flags });
}

/* The sampler's own work, as when a thread starts, is one frame. */
static void add_sampler(struct sampler_stacks *stacks)
{
	size_t depth = stacks->frames.len;

	add_marker(stacks, MARKER_SAMPLER, 0);
	if (depth && stacks->frames.items[depth] == stacks->frames.items[depth - 1])
		stacks->frames.len = depth;
}

static void add_native(struct sampler_stacks *stacks, const struct sampler_definition *node,
		       bool is_leaf, bool hides_interpreter, int64_t time_ns)
{
	const struct sampler_definition *module = find(stacks, node->node.owner);
	struct place place = place_of(node, is_leaf);

	place.is_vaddr = module->kind == SAMPLE_MODULE;
	if (module->kind == SAMPLE_FUNCTION)
		add_interpreted(stacks, module->function.name);
	else if (!place.is_vaddr)
		add_generated(stacks, place, time_ns);
	else if (module->module.flags & MODULE_SAMPLER)
		add_sampler(stacks);
	else if (!(hides_interpreter && (module->module.flags & MODULE_INTERPRETER)))
		add_code(stacks, module->module.binary, place);
}

static void add_kernel(struct sampler_stacks *stacks, const struct sampler_definition *node,
		       bool is_leaf)
{
	struct place place = place_of(node, is_leaf);
	struct binary *binary = NULL;

	vec_for_each(&stacks->kernel_parts, part)
		if (place.address - part->start < part->size)
			binary = part->binary;
	if (binary && node->node.place)
		add_code(stacks, binary, place);
	else if (node->node.place)
		add_frame(stacks,
			  (struct frame){ .address = place.address, .flags = FRAME_KERNEL });
	else
		add_marker(stacks, MARKER_UNKNOWN_KERNEL, FRAME_KERNEL);
}

static frame_id name_python(struct sampler_stacks *stacks, const struct sampler_definition *node)
{
	const struct sampler_definition *function = find(stacks, node->node.owner);
	struct frame frame = { .line = (uint32_t)node->node.place, .flags = FRAME_PYTHON };

	if (function->kind == SAMPLE_FUNCTION) {
		frame.symbol = function->function.name;
		frame.file = function->function.file;
	}
	if (stacks->header.flags & HEADER_PLAIN_NAMES)
		frame.symbol = qualifier_name(&stacks->qualifier, stacks->cat, &frame);
	return catalog_add_frame(stacks->cat, &frame);
}

static void add_python(struct sampler_stacks *stacks, struct sampler_definition *node)
{
	if (!node->node.python_frame)
		node->node.python_frame = name_python(stacks, node);
	vec_push(&stacks->frames, node->node.python_frame);
}

/* Where there are no Python frames to stand for the interpreter's own, those stay. */
static stack_id name_stack(struct sampler_stacks *stacks, uint32_t leaf, int64_t time_ns)
{
	bool hides_interpreter =
		find(stacks, leaf)->node.has_python && !stacks->options->show_interpreter;

	stacks->path.len = stacks->frames.len = 0;
	for (uint32_t id = leaf; id; id = find(stacks, id)->node.parent)
		vec_push(&stacks->path, id);
	for (size_t i = stacks->path.len; i-- > 0;) {
		struct sampler_definition *node = find(stacks, stacks->path.items[i]);
		bool enters_kernel =
			i && find(stacks, stacks->path.items[i - 1])->kind == SAMPLE_KERNEL;

		if (node->kind == SAMPLE_NATIVE)
			add_native(stacks, node, !i || enters_kernel, hides_interpreter, time_ns);
		else if (node->kind == SAMPLE_PYTHON)
			add_python(stacks, node);
		else if (node->kind == SAMPLE_KERNEL)
			add_kernel(stacks, node, !i);
		else
			add_marker(stacks, MARKER_TRUNCATED, 0);
	}

	size_t excess = stacks->frames.len - MIN(stacks->frames.len, STACK_MAX_DEPTH);

	if (excess)
		stacks->frames.items[excess] =
			catalog_add_symbol(stacks->cat, SLICE(MARKER_TRUNCATED), FRAME_MARKER);
	return stacks->frames.len ? catalog_add_stack(stacks->cat, stacks->frames.items + excess,
						      stacks->frames.len - excess)
				  : 0;
}

stack_id sampler_stacks_find(struct sampler_stacks *stacks, uint32_t leaf, int64_t time_ns)
{
	struct sampler_definition *def = find(stacks, leaf);

	if (!is_node(def->kind))
		return 0;
	if (def->node.stack)
		return def->node.stack;
	stacks->depends_on_time = false;

	stack_id named = name_stack(stacks, leaf, time_ns);

	if (!stacks->depends_on_time)
		def->node.stack = named;
	return named;
}
