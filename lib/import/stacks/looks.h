/*
 * looks.h - the moments at which a runtime profiler read a process's stacks.
 *
 * With more busy threads than CPUs, a profiler also sees a thread that waits for one. The scheduler
 * mostly stops a thread at a system call, so a line that only reads a clock can be seen more often
 * than the loop around it. A sighting stands for CPU time only if its thread had a CPU.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/number.h"

/* The profiler may be preempted for this long before it notes what it saw. */
#define LOOK_LATE_NOTE_NS (2 * NS_PER_MS)

struct look {
	int64_t start_ns;
	int64_t end_ns; /* when the profiler had the stacks, and py-spy notes the time */
	bool has_failed;
};

/* In order of time. */
struct look_list {
	struct look *items;
	size_t len;
	size_t cap;
};

/* How a look caught a thread. */
enum view {
	VIEW_UNKNOWN,	/* it was not watched */
	VIEW_ABSENT,	/* it slept, or waited for a CPU */
	VIEW_SWITCHING, /* it ran in short bursts, so the profiler may have taken it to be idle */
	VIEW_RUNNING,
	VIEWS,
};

/* How many looks had started by @time_ns. */
size_t looks_started(const struct look_list *looks, int64_t time_ns);

/* The last of those, or NULL if it had ended more than @slack_ns before. */
const struct look *looks_find(const struct look_list *looks, int64_t time_ns, int64_t slack_ns);

/*
 * py-spy's times are those of the ends of some looks, but all too early by an unknown amount.
 * Returns that amount, given @count of them in order.
 */
int64_t looks_find_lag(const struct look_list *looks, const int64_t *times_ns, size_t count);
