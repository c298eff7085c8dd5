/* fold.h - adds samples up by stack, and writes them as sorted "root;...;leaf WEIGHT" lines. */
#pragma once

#include "base/output.h"
#include "stream/sink.h"
#include "view/fold/namer.h"

struct fold_options {
	struct namer_options names;
	struct cli_words events; /* see event_choice_settle() */
	bool by_count;
	bool is_quiet; /* say nothing of the events that are left out */
};

struct fold;

/* Borrows @options. */
struct fold *fold_new(const struct fold_options *options);
void fold_free(struct fold *fold);
DEFINE_AUTO(fold)

/* Where the records go. It has a catalog of its own. */
struct sink *fold_sink(struct fold *fold);

/* Writes the lines and finishes @out. If there are none, stderr says why. */
bool fold_write(struct fold *fold, struct output *out, struct error *err);
