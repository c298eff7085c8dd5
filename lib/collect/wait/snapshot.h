/*
 * snapshot.h - where a thread that is off the CPU has stopped, and why.
 *
 * A waiting thread's stack stands still, so another process can read it without a signal and
 * without stopping anything. The thread may wake at any moment, though. A snapshot therefore says
 * when it was complete, and is to be believed only if the thread did not run before then.
 */
#pragma once

#include "collect/wait/python_stack.h"
#include "collect/wait/reason.h"

struct snapshot {
	stack_id stack; /* it ends in the reason; 0 if the thread has gone */
	int64_t complete_ns;
	enum call_answer answer;
};

/* What makes the next snapshot of one thread quicker. Zeroed is nothing. */
struct snapshot_hints {
	uint64_t stack_top;
	struct python_thread python;
	int64_t next_python_search_ns;
	struct epoll_memo epoll;
};

/* Set files.cat, and zero the rest. */
struct snapshotter {
	struct code_files files;
	struct native_stack native;
	struct python_frames python;
	VEC(frame_id) frames;
};

void snapshotter_fini(struct snapshotter *taker);

/*
 * Of the thread target->tid, for which proc_thread_call() has just given @answer and @call. That
 * has no registers for a runnable thread, so with zeroed @registers it has only its Python frames.
 */
struct snapshot snapshot_take(struct snapshotter *taker, struct target *target,
			      struct snapshot_hints *hints, enum call_answer answer,
			      const struct blocked_call *call, struct user_registers registers);

/* Stack @id with WAIT_RUNNABLE for its reason. With no stack, that is under MARKER_UNSAMPLED. */
stack_id snapshot_as_runnable(struct snapshotter *taker, stack_id id);

/* MARKER_UNSAMPLED alone. */
stack_id snapshot_unsampled(struct snapshotter *taker);
