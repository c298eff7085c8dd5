/* align.h - puts a runtime profiler's times on perf's clock. */
#pragma once

#include "join/merge/process.h"

enum alignment {
	ALIGNMENT_NONE,	   /* no known relation of the clocks makes the samples overlap */
	ALIGNMENT_ASSUMED, /* they overlap if perf's clock is this machine's monotonic one */
	ALIGNMENT_SURE,
};

/*
 * Both lists must be timed and not empty. They are sorted by time, and unless the answer is
 * ALIGNMENT_NONE the runtime's times are moved. @offset_ns is what to add, or UNKNOWN to find out.
 */
enum alignment align_clocks(struct catalog *cat, struct merge_process *process, int64_t offset_ns);
