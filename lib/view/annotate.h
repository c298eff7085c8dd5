/* annotate.h - a function's source, with each line's share of each event. */
#pragma once

#include "base/output.h"
#include "view/view.h"

struct annotate_options {
	const char *name;	/* a pattern */
	const char *source_dir; /* or NULL */
	uint64_t context;	/* lines around each that has weight */
	uint64_t limit;		/* listings; 0 is all */
	bool force;		/* show a file that may have changed */
	bool tsv;
};

/* The profile is settled. Fails if the pattern is bad, or finds no function that has lines. */
bool annotate_print(const struct view *view, const struct annotate_options *options,
		    struct output *out, struct error *err);
