#include "collect/wait/snapshot.h"

#include "base/clock.h"
#include "collect/wait/java_stack.h"
#include "stream/wait_reason.h"

/* How often a thread whose native frames are unknown is looked for among Python's. */
#define PYTHON_SEARCH_GAP_NS (100 * NS_PER_MS)

void snapshotter_fini(struct snapshotter *taker)
{
	native_stack_fini(&taker->native);
	python_frames_fini(&taker->python);
	code_files_fini(&taker->files);
	vec_fini(&taker->frames);
}

static void push_marker(struct snapshotter *taker, const char *name)
{
	vec_push(&taker->frames,
		 catalog_add_symbol(taker->files.cat, slice_of(name), FRAME_MARKER));
}

static stack_id finish_stack(struct snapshotter *taker)
{
	size_t depth = taker->frames.len;

	taker->frames.len = 0;
	return catalog_add_stack(taker->files.cat, taker->frames.items, depth);
}

stack_id snapshot_unsampled(struct snapshotter *taker)
{
	push_marker(taker, MARKER_UNSAMPLED);
	return finish_stack(taker);
}

stack_id snapshot_as_runnable(struct snapshotter *taker, stack_id id)
{
	struct stack stack = catalog_stack(taker->files.cat, id);

	for (size_t i = 0; i + 1 < stack.depth; i++)
		vec_push(&taker->frames, stack.frames[i]);
	if (!taker->frames.len)
		push_marker(taker, MARKER_UNSAMPLED);
	push_marker(taker, WAIT_RUNNABLE);
	return finish_stack(taker);
}

/* Root first: each native frame, and then the Python frames that it runs. */
static void interleave(struct snapshotter *taker)
{
	const struct native_stack *native = &taker->native;
	const struct python_frames *python = &taker->python;
	size_t next = python->list.len;

	if ((native->frames.len && !native->is_whole) || (next && !python->is_whole))
		push_marker(taker, MARKER_TRUNCATED);
	for (size_t i = native->frames.len;; i--) {
		uint64_t inner_end = i ? native->frames.items[i - 1].end : 0;

		for (; next && python->list.items[next - 1].anchor >= inner_end; next--)
			if (python->list.items[next - 1].id)
				vec_push(&taker->frames, python->list.items[next - 1].id);
		if (!i)
			return;
		vec_push(&taker->frames, native->frames.items[i - 1].id);
	}
}

/* The interpreter's list of threads may be long, so it is searched only where that may pay. */
static bool may_run_python(const struct native_stack *native, const struct target *target,
			   struct snapshot_hints *hints)
{
	if (!target->python)
		return false;
	vec_for_each(&native->frames, frame)
		if (frame->file == target->python)
			return true;
	if (native->is_whole)
		return false;
	if (hints->python.state)
		return true;

	int64_t now_ns = clock_now_ns();

	if (now_ns < hints->next_python_search_ns)
		return false;
	hints->next_python_search_ns = now_ns + PYTHON_SEARCH_GAP_NS;
	return true;
}

/* Returns when the last of what can change had been read. */
static int64_t read_frames(struct snapshotter *taker, struct target *target,
			   struct snapshot_hints *hints, struct user_registers registers)
{
	struct native_stack *native = &taker->native;

	native_stack_read(native, target, registers, &hints->stack_top);
	target_update(target);
	java_name_frames(native, target);
	taker->python.list.len = 0;
	if (!may_run_python(native, target, hints))
		return native->copied_ns;
	python_frames_read(&taker->python, target, native, &hints->python);
	return taker->python.copied_ns;
}

struct snapshot snapshot_take(struct snapshotter *taker, struct target *target,
			      struct snapshot_hints *hints, enum call_answer answer,
			      const struct blocked_call *call, struct user_registers registers)
{
	if (answer == CALL_GONE)
		return (struct snapshot){ .answer = answer };
	if (answer == CALL_DENIED)
		return (struct snapshot){ snapshot_unsampled(taker), clock_now_ns(), answer };
	if (answer == CALL_BLOCKED && (call->sp != registers.sp || call->ip != registers.ip))
		registers = (struct user_registers){ .sp = call->sp, .ip = call->ip };

	int64_t complete_ns = read_frames(taker, target, hints, registers);

	interleave(taker);
	if (!taker->frames.len)
		push_marker(taker, MARKER_UNSAMPLED);
	push_marker(taker, answer == CALL_BLOCKED ? reason_of_call(target, call, &hints->epoll)
						  : WAIT_RUNNABLE);
	return (struct snapshot){ finish_stack(taker), complete_ns, answer };
}
