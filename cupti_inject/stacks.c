/*
 * A program has a few thousand distinct stacks, and takes each of them again and again. One that is
 * not in stack_cache.c is walked and hashed. Its frames are looked at one by one if the hash is
 * new.
 *
 * Tensors and autograd nodes are as many as launches, and only the Python line that made one is of
 * interest. Their hash leaves out the native frames, which saves most of the walk.
 */
#include "cupti_inject/stacks.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "cupti_inject/autograd.h"
#include "cupti_inject/definitions.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/nh.h"
#include "guest/modules.h"

#define MAX_OWN_DEPTH (2 * MAX_RANGES + MAX_NATIVE_DEPTH + MAX_PYTHON_DEPTH + 4)

/* Each order of derivative adds to a forward stack. One that is deeper than this is left out. */
#define MAX_FORWARD_DEPTH 4096

/* A frame brings at most two other definitions with it. */
_Static_assert(3 * MAX_OWN_DEPTH + 2 <= DEFINITIONS_PER_RECORD, "a stack's ids must fit");

/* Where the parts of a stack are among the words that are hashed. */
#define NATIVE_PLACE STACK_CONTEXT_WORDS
#define PYTHON_PLACE (NATIVE_PLACE + MAX_NATIVE_DEPTH + 2)

_Static_assert(PYTHON_PLACE + 4 * MAX_PYTHON_DEPTH + 2 <= NH_MAX_WORDS, "each word needs its salt");

enum key_type { KEY_MODULE, KEY_NATIVE, KEY_PYTHON, KEY_NAMED };

static struct module own_module, cupti_module;
static atomic_bool met_pytorch;

/* The stack that is being defined, root first. It is static to spare the program's stack. */
static struct {
	size_t depth;
	uint32_t frames[MAX_FORWARD_DEPTH + MAX_OWN_DEPTH];
} built;

void stacks_start(void)
{
	nh_start();
	stack_cache_start();
	modules_find((uintptr_t)stacks_start, &own_module);
	modules_find((uintptr_t)cupti.cuptiSubscribe, &cupti_module);
}

static void assume_loaded(uintptr_t address)
{
	journal_lock();
	trace_assume_loaded(address);
	journal_unlock();
}

static bool hold_library(const char *name)
{
	void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *map;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0)
		return false;
	assume_loaded((uintptr_t)map->l_ld);
	return true;
}

/* Only those that the program would not unload anyway: the system's, PyTorch and what that needs.
 */
void stacks_hold_libraries(void)
{
	static const char *const system_libraries[] = { "libc.so.6", "libstdc++.so.6",
							"libcuda.so.1" };
	static const char *const torch_libraries[] = {
		"libtorch_python.so", "libtorch_cuda.so",  "libc10.so",	      "libc10_cuda.so",
		"libcudart.so.12",    "libcudart.so.13",   "libcublas.so.12", "libcublas.so.13",
		"libcublasLt.so.12",  "libcublasLt.so.13",
	};
	static bool holds_system, holds_torch;
	Dl_info interpreter;

	if (!holds_system) {
		holds_system = true;
		assume_loaded(own_module.start);
		assume_loaded(cupti_module.start);
		if (cpython_address() && dladdr((void *)cpython_address(), &interpreter))
			hold_library(interpreter.dli_fname);
		for (size_t i = 0; i < COUNT_OF(system_libraries); i++)
			hold_library(system_libraries[i]);
	}
	if (holds_torch || !(holds_torch = hold_library("libtorch_cpu.so")))
		return;
	for (size_t i = 0; i < COUNT_OF(torch_libraries); i++)
		hold_library(torch_libraries[i]);
}

bool stacks_met_pytorch(void)
{
	return atomic_exchange(&met_pytorch, false);
}

static uint32_t module_id(const struct module *module, uint64_t unloads)
{
	definition_key key = KEY_OF(KEY_MODULE, module->start, unloads);
	uint32_t id = definitions_find(key), path_id;
	static char path[PATH_MAX];
	struct raw_module *record;

	if (id)
		return id;
	if (strstr(module->name, "/libtorch") || strstr(module->name, "/libc10"))
		met_pytorch = true;
	module_path(module, path);
	path_id = definitions_text(path);
	record = definitions_add(key, RAW_MODULE, sizeof(*record));
	record->path = path_id;
	record->flags = module_holds(module, cpython_address()) ? RAW_MODULE_INTERPRETER : 0;
	if (module->build_id && module->build_id_size <= sizeof(record->build_id)) {
		record->build_id_size = (uint16_t)module->build_id_size;
		memcpy(record->build_id, module->build_id, module->build_id_size);
	}
	return record->id;
}

static uint32_t define_frame(definition_key key, struct raw_frame frame)
{
	struct raw_frame *record = definitions_add(key, RAW_FRAME, sizeof(*record));

	frame.head = record->head;
	frame.id = record->id;
	*record = frame;
	return frame.id;
}

/* After an unload, an address that is known may belong to another library. */
static void add_native(uintptr_t return_address, uint64_t unloads)
{
	struct raw_frame frame = { .type = RAW_FRAME_NATIVE, .vaddr = return_address };
	definition_key key = KEY_OF(KEY_NATIVE, return_address, unloads);
	uint32_t id = definitions_find(key);
	struct module module;

	if (!id && modules_find(return_address - 1, &module)) {
		frame.file = module_id(&module, unloads);
		frame.vaddr -= module.bias;
	}
	built.frames[built.depth++] = id ?: define_frame(key, frame);
}

static void add_python(const struct python_site *site)
{
	struct raw_frame frame = { .type = RAW_FRAME_PYTHON };
	definition_key key = KEY_OF(KEY_PYTHON, (uintptr_t)site->code, site->stamp, site->offset);
	uint32_t id = definitions_find(key);
	static struct python_source source;

	if (!id) {
		cpython_describe(site, &source);
		if (!cpython_qualifies_names())
			frame.type = RAW_FRAME_OLD_PYTHON;
		frame.name = definitions_text(source.function);
		frame.file = definitions_text(source.file);
		frame.line = source.line;
	}
	built.frames[built.depth++] = id ?: define_frame(key, frame);
}

static void add_named(enum raw_frame_type type, const char *name)
{
	struct raw_frame frame = { .type = type, .name = name ? definitions_text(name) : 0 };
	definition_key key = KEY_OF(KEY_NAMED, type, frame.name);

	built.frames[built.depth++] = definitions_find(key) ?: define_frame(key, frame);
}

static void add_range(const struct range *range)
{
	char name[MAX_RANGE_NAME];

	memcpy(name, range->name, range->shown_length);
	name[range->shown_length] = '\0';
	add_named(RAW_FRAME_RANGE, name);
}

/* A collective's range is the call itself, so it goes by the leaf. The others go by the root. */
static void add_pushed_ranges(const struct thread *thread, size_t first, bool collectives)
{
	const struct range_list *pushed = &thread->ranges.pushed;

	for (size_t i = first; i < pushed->count; i++)
		if (pushed->ranges[i].is_collective == collectives)
			add_range(&pushed->ranges[i]);
}

/* Everything before the first frame of code. */
static void add_root(const struct thread *thread, const struct running_node *node, uint32_t forward)
{
	const struct raw_stack *stack = forward ? definitions_get(forward) : NULL;
	const struct range_list *started = ranges_started();
	size_t outer_ranges = 0;

	if (stack && stack->depth <= MAX_FORWARD_DEPTH) {
		memcpy(built.frames, stack->frames, stack->depth * sizeof(stack->frames[0]));
		built.depth = stack->depth;
		outer_ranges = node->outer_ranges;
	} else {
		built.depth = 0;
		add_named(RAW_FRAME_THREAD, thread->comm);
		for (size_t i = 0; i < started->count; i++)
			if (started->ranges[i].tid == thread->tid)
				add_range(&started->ranges[i]);
	}
	if (node)
		add_named(RAW_FRAME_BACKWARD, node->name);
	add_pushed_ranges(thread, outer_ranges, false);
}

/* How many of the native frames, from the leaf, are in @node. With no node, all are. */
static size_t native_depth_in(const struct trace *native, const struct running_node *node)
{
	size_t depth = 0;

	while (depth < native->depth && (!node || native->cfas[depth] <= node->frame))
		depth++;
	return depth;
}

/* An anchor below the leaf is on another stack, such as the one that resumed a coroutine. */
static bool is_within(uintptr_t anchor, const struct trace *native, size_t last_frame)
{
	return anchor >= native->cfas[0] && anchor < native->cfas[last_frame];
}

static bool is_profiler(uintptr_t return_address)
{
	return module_holds(&own_module, return_address - 1) ||
	       module_holds(&cupti_module, return_address - 1);
}

/*
 * Adds the native frames down to the profiler's, with each Python frame after the native one that
 * runs it. Returns the depth just after the last Python frame, or 0 if there is none.
 */
static size_t add_code(const struct thread *thread, const struct running_node *node)
{
	const struct python_stack *python = &thread->python;
	const struct trace *native = &thread->native;
	static size_t python_inside[MAX_NATIVE_DEPTH]; /* how many sites are within each frame */
	size_t depth = native_depth_in(native, node), sites = 0, python_end = 0;
	bool reaches_node = depth < native->depth;

	for (size_t i = 0; i < depth; i++) {
		while (sites < python->depth && is_within(python->anchors[sites], native, i))
			sites++;
		python_inside[i] = sites;
		/* Past the last Python frame that was read, native frames would hide the gap. */
		if (python->truncated && sites == python->depth) {
			depth = i;
			reaches_node = false;
		}
	}
	if (!reaches_node && (native->truncated || python->truncated))
		add_named(RAW_FRAME_TRUNCATED, NULL);
	while (!reaches_node && sites < python->depth &&
	       (!node || python->anchors[sites] < node->frame))
		sites++;
	for (;; depth--) {
		size_t inside = depth ? python_inside[depth - 1] : 0;

		for (; sites > inside; python_end = built.depth)
			add_python(&python->sites[--sites]);
		if (!depth || (!sites && is_profiler(native->ips[depth - 1])))
			return python_end;
		add_native(native->ips[depth - 1], native->unloads);
	}
}

static uint32_t define_stack(definition_key key, struct thread *thread, uint32_t forward,
			     bool is_whole)
{
	const struct running_node *node = thread_node(thread);
	uint32_t api = is_whole && thread->call.api ? definitions_text(thread->call.api) : 0;
	struct raw_stack *record;
	size_t root_end, python_end;

	cpython_anchor(&thread->python, &thread->native);
	add_root(thread, node, forward);
	root_end = built.depth;
	python_end = add_code(thread, node);
	if (is_whole)
		add_pushed_ranges(thread, 0, true);
	else
		built.depth = python_end ?: root_end;
	record = definitions_add(key, RAW_STACK,
				 sizeof(*record) + built.depth * sizeof(built.frames[0]));
	record->api = api;
	record->depth = (uint32_t)built.depth;
	memcpy(record->frames, built.frames, built.depth * sizeof(built.frames[0]));
	return record->id;
}

static unsigned __int128 hash_python(const struct python_stack *python)
{
	unsigned __int128 sum = nh_pair(python->depth, python->truncated, PYTHON_PLACE);

	for (size_t i = 0; i < python->depth; i++) {
		const struct python_site *site = &python->sites[i];
		size_t place = PYTHON_PLACE + 2 + 4 * i;

		sum += nh_pair((uintptr_t)site->code, site->stamp, place) +
		       nh_pair(site->offset, site->is_entry, place + 2);
	}
	return sum;
}

static unsigned __int128 hash_native(const struct trace *native)
{
	unsigned __int128 sum = nh_pair(native->depth, native->unloads, NATIVE_PLACE);

	for (size_t i = 0; i < native->depth; i += 2)
		sum += nh_pair(native->ips[i], i + 1 < native->depth ? native->ips[i + 1] : 0,
			       NATIVE_PLACE + 2 + i);
	return sum;
}

static uint32_t take_uncached(struct thread *thread, const struct stack_query *query,
			      uint32_t forward)
{
	unsigned __int128 sum = nh_words(query->context, STACK_CONTEXT_WORDS);
	definition_key key;
	uint32_t id;

	cpython_walk(&thread->python);
	sum += hash_python(&thread->python) + (query->native ? hash_native(query->native) : 0);
	key = (definition_key){ .low64 = (uint64_t)(sum ^ sum >> 64), .high64 = (uint64_t)sum };
	id = definitions_find(key);
	if (!id && !query->native)
		trace_take_above(&thread->native, query->frame);
	id = id ?: define_stack(key, thread, forward, query->native);
	stack_cache_add(query, id);
	return id;
}

__attribute__((noinline)) static uint32_t take(struct thread *thread, bool is_whole)
{
	const struct running_node *node = thread_node(thread);
	uint32_t forward = node ? autograd_forward_stack(node) : 0;
	struct stack_query query = {
		.context = { thread->comm_words[0], thread->comm_words[1], ranges_hash(thread),
			     is_whole && thread->call.api ? thread->call.api_id : 0, forward,
			     node ? (uintptr_t)node->name | 1ull << 63 : 0 },
		.cursor = &thread->stack_cursors[is_whole],
		.native = is_whole ? &thread->native : NULL,
		.frame = __builtin_frame_address(0),
	};

	return stack_cache_find(&query) ?: take_uncached(thread, &query, forward);
}

uint32_t stacks_take(struct thread *thread)
{
	definitions_prepare();
	return take(thread, true);
}

uint32_t stacks_take_python(struct thread *thread)
{
	definitions_prepare();
	return take(thread, !thread_node(thread) && !cpython_is_running());
}
