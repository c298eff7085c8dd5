/*
 * join.h - the join by thread and time: each of perf's samples keeps its weight and its native
 * leaves, and gets the frames above them from the nearest sighting of its thread.
 */
#pragma once

#include "base/number.h"
#include "runtime/graft.h"
#include "runtime/process.h"

/*
 * How much CPU time may lie between a sample and its sighting. It has to bridge the time that a
 * profiler takes to attach, and the longest of py-spy's random gaps.
 */
#define JOIN_REACH_NS (100 * NS_PER_MS)

/*
 * Puts all of perf's samples. Both lists must be timed, on one clock; they are reordered. Samples
 * of a thread that the runtime profiler saw, but not near them, go under the frame @unseen.
 * Returns the weight of those.
 */
uint64_t join_process(struct merge_process *process, struct grafter *grafter, frame_id unseen,
		      struct sink *sink);
