/*
 * tree.h - the call tree, or one function's callers and callees, as indented rows.
 *
 * A whole tree has thousands of rows, most of them plumbing, so it is pruned three ways. Stacks
 * that have the user's code keep only that code, the library function that it called last, and the
 * GPU kernel. Elsewhere, a chain of rows that pass all of their weight on keeps only its ends. And
 * of what remains only the heaviest rows are printed.
 */
#pragma once

#include "base/output.h"
#include "view/view.h"

struct tree_options {
	struct cli_words callers, callees; /* patterns; with neither it is the whole tree */
	double min_percent;
	uint64_t limit; /* rows of each tree; 0 is all */
	bool all_frames, lines, tsv;
};

/* A tree for each event of the settled profile. Fails if a pattern is bad, or finds nothing. */
bool tree_print(const struct view *view, const struct tree_options *options, struct output *out,
		struct error *err);
