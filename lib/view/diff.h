/* diff.h - the table of what changed between two profiles, and the gate that fails on it. */
#pragma once

#include "base/output.h"
#include "view/changes.h"

/* The first of enum ranking_by. */
#define DIFF_BY_CHOICES "function|line|binary|own|own-line|module"

struct diff {
	const struct comparison *comparison;
	const struct view *view; /* its functions go by name alone; its profile is not used */
	enum ranking_by by;
	enum ranking_order order;
	double drift_percent;
	uint64_t limit; /* rows of each table; 0 is all */
	bool tsv;
};

/* One table for each pair of events, with the largest changes first. */
void diff_print(const struct diff *diff, struct output *out);

/* Says on stderr if the wall time or an event's total changed, which shares do not show. */
void diff_explain_wholes(const struct diff *diff);

/*
 * Whether no function's self or total weight grew by more than @percent of the whole and by more
 * than noise. It names on stderr those that did, the user's own first.
 */
bool diff_passes(const struct diff *diff, double percent);
