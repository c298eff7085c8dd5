#include "cupti_inject/launch.h"

#include <string.h>

#include "cupti_inject/frames.h"
#include "cupti_inject/thread.h"
#include "guest/definitions.h"
#include "guest/modules.h"

#define MAX_OPEN_RANGES (2 * MAX_RANGES)
#define MAX_DEPTH (MAX_OPEN_RANGES + 1 + MAX_NATIVE_DEPTH + MAX_PYTHON_DEPTH)

/* A frame brings at most two other definitions with it. */
_Static_assert(3 * MAX_DEPTH + 2 <= DEFINITIONS_PER_RECORD, "a stack's ids must fit");

/* All that a launch's stack depends on. Only the used part of @parts is in the key. */
struct stack_key {
	uint32_t api_id;
	uint16_t range_count;
	uint16_t native_depth;
	uint16_t python_depth;
	uint16_t truncated;
	union {
		uint32_t ranges[MAX_OPEN_RANGES]; /* frame ids, followed by the other two parts */
		char parts[MAX_OPEN_RANGES * sizeof(uint32_t) +
			   MAX_NATIVE_DEPTH * sizeof(uintptr_t) +
			   MAX_PYTHON_DEPTH * sizeof(struct python_site)];
	};
};

/* Guarded by the journal's lock, and static to spare the program's stack. */
static struct stack_key current;
static uint32_t leaf_first[MAX_DEPTH];
static uint64_t known_unloads;

EXPORTED void perfpipe_launch_marker(uint32_t correlation);

/* The assembly keeps the compiler from dropping the call or its argument. */
__attribute__((noinline)) void perfpipe_launch_marker(uint32_t correlation)
{
	__asm__ volatile("nop" : : "r"(correlation) : "memory");
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* By name, so that variants newer than the headers are recorded too. */
bool launch_is_api(const char *api)
{
	if (starts_with(api, "cuLaunch"))
		return !starts_with(api, "cuLaunchHostFunc");
	return starts_with(api, "cuGraphLaunch") || starts_with(api, "cuMemcpy") ||
	       starts_with(api, "cuMemset");
}

static void add_ranges(const struct thread *thread)
{
	const struct range_list *started = ranges_started(), *pushed = &thread->pushed;

	current.range_count = 0;
	for (const struct range *it = started->ranges; it < started->ranges + started->count; it++)
		if (it->tid == thread->tid)
			current.ranges[current.range_count++] = frames_range(it->name);
	for (const struct range *it = pushed->ranges; it < pushed->ranges + pushed->count; it++)
		current.ranges[current.range_count++] = frames_range(it->name);
}

static struct key make_key(const struct thread *thread, uint32_t api_id)
{
	const struct trace *native = &thread->native;
	const struct python_stack *python = &thread->python;
	char *end;

	current.api_id = api_id;
	current.native_depth = (uint16_t)native->depth;
	current.python_depth = (uint16_t)python->depth;
	current.truncated = native->truncated || python->truncated;
	add_ranges(thread);
	end = current.parts + current.range_count * sizeof(current.ranges[0]);
	end = mempcpy(end, native->ips, native->depth * sizeof(native->ips[0]));
	end = mempcpy(end, python->sites, python->depth * sizeof(python->sites[0]));
	return (struct key){ KEY_STACK, &current, (size_t)(end - (char *)&current) };
}

/* An anchor below the leaf is on another stack, such as the one that resumed a coroutine. */
static bool is_within(uintptr_t anchor, const struct trace *native, size_t last_frame)
{
	return anchor >= native->cfas[0] && anchor < native->cfas[last_frame];
}

/* Fills leaf_first[] and returns the depth. */
static size_t interleave(const struct trace *native, const struct python_stack *python)
{
	size_t depth = 0, next = 0;

	for (size_t i = 0; i < native->depth; i++) {
		while (next < python->depth && is_within(python->anchors[next], native, i))
			leaf_first[depth++] = frames_python(&python->sites[next++]);
		/* Past the last Python frame that was read, native frames would hide the gap. */
		if (python->truncated && next == python->depth)
			break;
		leaf_first[depth++] = frames_native(native->ips[i]);
	}
	while (next < python->depth)
		leaf_first[depth++] = frames_python(&python->sites[next++]);
	if (current.truncated)
		leaf_first[depth++] = frames_truncated();
	for (size_t i = current.range_count; i-- > 0;)
		leaf_first[depth++] = current.ranges[i];
	return depth;
}

static uint32_t define_stack(struct key key, struct thread *thread, const char *api)
{
	uint32_t api_text = definitions_text(api);
	struct raw_stack *record;
	size_t depth;

	cpython_anchor(&thread->python, &thread->native);
	depth = interleave(&thread->native, &thread->python);
	record = journal_add(RAW_STACK, sizeof(*record) + depth * sizeof(record->frames[0]));
	record->id = definitions_add(key);
	record->api = api_text;
	record->depth = (uint32_t)depth;
	for (size_t i = 0; i < depth; i++)
		record->frames[i] = leaf_first[depth - 1 - i];
	return record->id;
}

static uint32_t stack_id(struct thread *thread, uint32_t api_id, const char *api)
{
	uint64_t unloads = modules_unloads();
	struct key key;
	uint32_t id;

	/* An address that is known may now belong to another library. */
	if (unloads != known_unloads)
		journal_forget();
	known_unloads = unloads;
	definitions_prepare();
	trace_take(&thread->native, unloads);
	key = make_key(thread, api_id);
	id = definitions_find_stack(key);
	return id ? id : define_stack(key, thread, api);
}

void launch_record(uint32_t correlation, uint32_t api_id, const char *api)
{
	struct thread *thread = thread_current();
	uint64_t time_ns = now_ns();
	struct raw_launch *record;
	uint32_t stack;

	perfpipe_launch_marker(correlation);
	if (!thread)
		return;
	cpython_walk(&thread->python);

	journal_lock();
	stack = stack_id(thread, api_id, api);
	thread_announce(thread, time_ns);
	record = journal_add(RAW_LAUNCH, sizeof(*record));
	record->correlation = correlation;
	record->time_ns = time_ns;
	record->tid = thread->tid;
	record->stack = stack;
	journal_unlock();
}
