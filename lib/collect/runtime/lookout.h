/*
 * lookout.h - tells from py-spy's or rbspy's own context switches when it looked at its process.
 *
 * Both read the stacks in a second thread, which then wakes the main one and sleeps. So a look
 * starts when another thread wakes, and ends when the main thread next runs.
 */
#pragma once

#include "base/number.h"
#include "collect/runtime/switches.h"
#include "import/stacks/looks.h"

/* A look that is noticed later than this is missed. */
#define LOOKOUT_MEMORY_NS (250 * NS_PER_MS)

struct reading {
	struct look look;
	int64_t end_ns; /* by when the stacks had been read; the look may go on */
	int cpu;
	bool was_punctual; /* it got that CPU as soon as it woke */
};

/* Zeroed is ready. */
struct lookout {
	VEC(struct switches) threads; /* the main one is the first */
	size_t reader;		      /* its index, or 0 until the first look */
	int64_t done_ns;	      /* when the main thread was last seen to get a CPU */
	bool is_refused;

	uint64_t wait_ns; /* of the reader for a CPU, in all, by @checked_ns */
	int64_t checked_ns;
	int64_t late_from_ns, late_until_ns; /* the last stretch in which it was not punctual */
};

void lookout_fini(struct lookout *lookout);

/* Takes in what the process @profiler has done. Fails if the kernel will not tell. */
bool lookout_update(struct lookout *lookout, pid_t profiler);

/* The next look that had ended by the last update. */
bool lookout_next(struct lookout *lookout, struct reading *reading);

/* Lets the profiler run on all of perfrec's CPUs but @cpu, if there are others, or on it alone. */
void lookout_move_off(const struct lookout *lookout, int cpu);
void lookout_move_onto(const struct lookout *lookout, int cpu);
