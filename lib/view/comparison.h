/* comparison.h - two profiles side by side: which events go together, and on what scale. */
#pragma once

#include "view/view.h"

struct event_pair {
	event_id before, after;
	double before_scale, after_scale; /* turn a weight into a fraction of the whole */
};

/* The recordings of one side, which are repeats of the same work. */
struct runs {
	VEC(struct profile *) list;
	struct profile *sum; /* if there are several */

	/* Summed over them. */
	uint64_t wall_ns, charged_ns;
	uint64_t runnable_ns; /* of all threads */
	uint64_t external_ns; /* waiting that does not depend on other threads, such as sleep */
	bool has_waits;
};

enum { BEFORE, AFTER };

/* Set the first three, or else add runs. The profiles are settled, and share a catalog. */
struct comparison {
	const struct profile *before, *after;
	bool absolute; /* the whole is the earlier profile's total, on both sides */
	VEC(struct event_pair) pairs;
	struct runs runs[2];
};

/* What the profile of a run must keep. */
#define COMPARISON_KEEP (KEEP_STACK | KEEP_HOST | KEEP_PID | KEEP_TID)

/*
 * Takes over @run as one of the side BEFORE or AFTER. It drops the waits that say nothing about the
 * program: those of parked threads, and those for a free CPU.
 */
void comparison_add_run(struct comparison *comparison, int side, struct profile *run,
			struct own *own);

/*
 * Pairs the events by name, and failing that the first CPU event of each. It says on stderr which
 * are left out, and fails if all are.
 */
bool comparison_pair(struct comparison *comparison, struct error *err);
void comparison_fini(struct comparison *comparison);

static inline size_t comparison_runs(const struct comparison *comparison, int side)
{
	return MAX(comparison->runs[side].list.len, 1);
}

/*
 * What 100% of @event is in @profile. Waiting is measured against the CPU time too: a program that
 * hardly waits is not much changed if it waits twice as long.
 */
double comparison_whole(const struct comparison *comparison, const struct profile *profile,
			event_id event);

/* The fraction of the whole that was gained. */
static inline double pair_change(const struct event_pair *pair, uint64_t before, uint64_t after)
{
	return (double)after * pair->after_scale - (double)before * pair->before_scale;
}

/* The total of one side's event in a mean run. */
uint64_t comparison_mean(const struct comparison *comparison, const struct event_pair *pair,
			 int side);

/* Appends "CPU: 1.20 s in 1,200 samples, before 1.00 s (+20.0%)". */
void comparison_describe(const struct comparison *comparison, const struct event_pair *pair,
			 struct buf *to);
