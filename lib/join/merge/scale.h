/* scale.h - plain scaling: a process's runtime stacks take the place of perf's. */
#pragma once

#include "join/merge/process.h"

/*
 * Splits @total into whole @parts in proportion to their values now, by largest remainder. They
 * then add up to exactly @total, unless all were 0. A tie goes to the earlier part.
 */
void scale_apportion(uint64_t *parts, size_t count, uint64_t total);

/* Puts samples whose counts add up to exactly perf's, and whose weights do too. */
void scale_process(const struct merge_process *process, struct sink *sink);

/* The same for each thread apart. One that the runtime profiler missed keeps perf's samples. */
void scale_threads(struct merge_process *process, struct sink *sink);
