/* tracker.h - the two ways to learn when threads wait. Embed a tracker, as with a sink. */
#pragma once

#include "collect/wait/threads.h"
#include "supervise/process.h"

struct tracker {
	/* Reads what the kernel has logged, which cannot be put off beyond @patience_ns. Or NULL.
	 */
	void (*read_log)(struct tracker *self);
	int64_t patience_ns;

	/* Takes a snapshot of each wait that has none. Returns the time up to which all is known.
	 */
	int64_t (*make_round)(struct tracker *self, bool is_last);

	void (*free)(struct tracker *self);
};

/* Who is recorded: the children of the launcher, or else some processes and their children. */
struct tracked {
	pid_t launcher;
	struct pid_list processes;
};

/* From the kernel's log of context switches, which is exact. On failure errno says why. */
struct tracker *tracker_by_switches(struct threads *threads, const struct tracked *tracked);

/* From the scheduler's totals in /proc, which need no perf event. Likewise. */
struct tracker *tracker_by_polling(struct threads *threads, const struct tracked *tracked);
