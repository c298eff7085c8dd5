/*
 * join.h - the merge of runtime stacks that have times.
 *
 * perf and a runtime profiler never sample at the same moment, and a program may change function
 * between the two. Putting perf's native frames under the nearest runtime stack would thus make
 * stacks that never ran. So each of perf's samples keeps its time and weight, and gives up its
 * stack for the nearest one that the profiler saw in its thread. That scales the runtime's stacks
 * to the thread's CPU time, moment by moment, and a thread that sleeps has no time to give.
 *
 * The native frames come back where they are certain. If a native path ran for many of the
 * profiler's periods, and all that while the profiler saw one stack, then it cannot have missed the
 * path every time: the path ran under that stack. A first pass finds such pairs, and a second
 * writes the samples.
 */
#pragma once

#include "join/merge/graft.h"
#include "join/merge/inputs.h"

/* How one process is joined. */
struct join_plan {
	int64_t offset_ns;	/* from the runtime profiler's clock to perf's */
	bool knows_threads;	/* a runtime stack without a tid is then of a brief thread */
	frame_id unseen;	/* goes above perf's stack where no runtime stack is near */
	uint64_t unseen_weight; /* of those samples: joiner_finish() fills it in */
};

struct joiner;

/* Borrows all four. @plans has one for each process. */
struct joiner *joiner_new(const struct merge_inputs *inputs, struct join_plan *plans,
			  struct grafter *grafter, struct sink *out);
void joiner_free(struct joiner *joiner);
DEFINE_AUTO(joiner)

/* In any order. The sample must have a time. */
void joiner_add(struct joiner *joiner, const struct held_sample *held);

/* Puts each of perf's samples. Fails only if the spool does. */
bool joiner_finish(struct joiner *joiner, struct error *err);
