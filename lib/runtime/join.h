/*
 * join.h - the join by thread and time: each of perf's samples keeps its weight and its native
 * leaves, and gets the frames above them from the nearest sighting of its thread.
 */
#pragma once

#include "runtime/graft.h"
#include "runtime/process.h"

/*
 * Puts all of perf's samples. Both lists must be timed, on one clock; they are reordered. Samples
 * of a thread that the runtime profiler saw, but not near them, go under the frame @unseen.
 * Returns the weight of those.
 */
uint64_t join_process(struct merge_process *process, struct grafter *grafter, frame_id unseen,
		      struct sink *sink);
