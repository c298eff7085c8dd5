/*
 * summary.h - a profile on one screen, with the answer first.
 *
 * It says what the run took, what bound it, and which of the user's lines cost most, each with the
 * command that shows more. Then it lists all that was lost.
 */
#pragma once

#include "base/output.h"
#include "view/view.h"

struct summary_options {
	struct view_options view;
	struct cli_operands files; /* to name in commands */
	uint64_t limit;		   /* rows for each event; 0 chooses what fits a screen */
	bool whole;		   /* do not set start-up apart */
	bool source;		   /* show each line's text */
};

struct summary;

/* Borrows @options. Returns NULL and fills @err if one is bad. */
struct summary *summary_new(const struct summary_options *options, struct error *err);
void summary_free(struct summary *summary);
DEFINE_AUTO(summary)

struct sink *summary_sink(struct summary *summary);

/* After the last record. */
void summary_print(struct summary *summary, struct output *out);
