/*
 * join.h - the join by thread and time: each of perf's samples keeps its weight and its native
 * leaves, and gets the frames above them from a nearby sighting of its thread.
 */
#pragma once

#include "join/merge/affinity.h"
#include "join/merge/graft.h"

struct joiner {
	struct grafter *grafter; /* borrowed */
	struct sink *out;	 /* borrowed */
	struct affinity affinity;
};

/*
 * Learns from @process, whose lists must be timed and on one clock, and reorders them. Prepare
 * every process and settle the affinity before joining any.
 */
void join_prepare(struct joiner *joiner, struct merge_process *process);

/*
 * Puts all of perf's samples. Those of a thread that the runtime profiler saw, but not near them,
 * go under the frame @unseen. Returns the weight of those, and of the interpreter's in threads that
 * it never saw.
 */
uint64_t join_process(struct joiner *joiner, const struct merge_process *process, frame_id unseen);
