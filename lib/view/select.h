/* select.h - passes on the records that meet some tests. */
#pragma once

#include "base/cli.h"
#include "stream/sink.h"

/* As the user wrote them. An empty list, or NULL, is no test. */
struct select_options {
	struct cli_words pids, tids, ranks; /* each may be a list with commas */
	struct cli_words events;
	struct cli_words labels;				    /* KEY=VALUE */
	struct cli_words comms, hosts, frames, excluded, dsos, own; /* patterns */
	const char *from, *to;
	bool invert;
};

void select_options_fini(struct select_options *options);

struct selection;

/* Borrows both. Returns NULL and fills @err if an option's value is bad. */
struct selection *selection_new(const struct select_options *options, struct sink *next,
				struct error *err);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection)

struct sink *selection_sink(struct selection *selection);

/* Says on stderr if no record passed, or if a thread stood in for its process. */
void selection_explain(const struct selection *selection);
