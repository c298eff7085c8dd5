/*
 * changes.h - how each function changed between two profiles, and how much of that may be chance.
 *
 * Two recordings of the same work differ in three ways. Sampling is random, which noise.h measures.
 * Runs differ from each other, which only repeats can show: a change counts if every later run lies
 * beyond every earlier one. And a machine is faster on some days than on others, which no repeat in
 * one sitting shows, so the caller states it as the drift. That excuses only a change that is in
 * step with the rest of the program.
 */
#pragma once

#include "view/comparison.h"
#include "view/ranking.h"

/* What the rounding of doubles can add to a change, which must not tip one that is at a limit. */
#define ROUNDING 1e-12

/* A row's self or total weight, as fractions of the whole. */
struct change {
	double mean[2], least[2], most[2]; /* of the runs BEFORE and AFTER */
	double noise;			   /* the largest difference that chance would make */
};

struct changed {
	name_id name;
	enum code_owner owner;
	bool is_whole;	     /* the row "[all]" */
	struct change by[2]; /* by enum ranking_order */
	size_t runs_seen[2];
};

/* Set all but the last two. */
struct changes {
	const struct comparison *comparison;
	const struct view *view; /* for its functions and their owners */
	const struct event_pair *pair;
	enum ranking_by by;
	enum ranking_order order;
	double drift; /* of a function's own earlier weight */

	VEC(struct changed) rows; /* the largest change first */
	struct change whole;	  /* of the earlier whole, whether or not it is absolute */
};

void changes_build(struct changes *changes);
void changes_fini(struct changes *changes);

double change_growth(const struct change *change);
bool change_is_beyond_noise(const struct change *change);
