/* clocks.h - relates a runtime profiler's clock to perf's. */
#pragma once

#include "join/merge/inputs.h"

enum alignment {
	ALIGNMENT_NONE,	   /* no known relation of the clocks makes the samples overlap */
	ALIGNMENT_ASSUMED, /* they overlap if perf's clock is this machine's monotonic one */
	ALIGNMENT_SURE,
};

/* *@offset_ns is what to add to the runtime's times. If it is UNKNOWN, it is found. */
enum alignment align_clocks(struct catalog *cat, const struct merge_process *process,
			    int64_t *offset_ns);
