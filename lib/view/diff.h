/* diff.h - how each function's part of the whole changed between two profiles. */
#pragma once

#include "base/output.h"
#include "view/comparison.h"
#include "view/ranking.h"

struct diff_options {
	enum ranking_order order;
	uint64_t limit; /* rows of each table; 0 is all */
	bool tsv;
};

/* One table for each pair of events, with the largest changes first. */
void diff_print(const struct comparison *comparison, const struct diff_options *options,
		struct output *out);

/*
 * Whether no function's self or total weight grew by more than @percent of the whole and by more
 * than sampling noise. It names on stderr those that did.
 */
bool diff_passes(const struct comparison *comparison, double percent);
