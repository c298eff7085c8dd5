/* comparison.h - two profiles side by side: which events go together, and on what scale. */
#pragma once

#include "view/profile.h"

struct event_pair {
	event_id before, after;
	double before_scale, after_scale; /* turn a weight into a fraction of the whole */
};

/* Set the first three. The profiles are settled, borrowed, and share a catalog. */
struct comparison {
	const struct profile *before, *after;
	bool absolute; /* the whole is the earlier profile's total, on both sides */
	VEC(struct event_pair) pairs;
};

/*
 * Pairs the events by name, and failing that the first CPU event of each. It says on stderr which
 * are left out, and fails if all are.
 */
bool comparison_pair(struct comparison *comparison, struct error *err);
void comparison_fini(struct comparison *comparison);

/* The fraction of the whole that was gained. */
static inline double pair_change(const struct event_pair *pair, uint64_t before, uint64_t after)
{
	return (double)after * pair->after_scale - (double)before * pair->before_scale;
}

/* Appends "CPU: 1.20 s in 1,200 samples, before 1.00 s (+20.0%)". */
void comparison_describe(const struct comparison *comparison, const struct event_pair *pair,
			 struct buf *to);
