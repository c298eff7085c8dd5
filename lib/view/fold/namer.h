/* namer.h - a sample as the labels of its folded line, each frame worked out once. */
#pragma once

#include "base/cli.h"
#include "view/label.h"

typedef uint32_t label_id;

struct namer_options {
	struct label_style style;
	bool compat;
	bool finds_inlined; /* the stacks have been through an inliner */
	bool hide_inlined;
	struct cli_words skip_after; /* functions whose callers, and thread, are left out */
};

struct namer;

/* Borrows both. */
struct namer *namer_new(struct catalog *cat, const struct namer_options *options);
void namer_free(struct namer *namer);

/* A number that two samples share only if their threads are shown alike. */
uint32_t namer_thread(struct namer *namer, const struct sample *sample);

/* The labels of a stack in a thread, as bytes: root first, at least one, borrowed till the next. */
struct slice namer_line(struct namer *namer, uint32_t thread_number, stack_id id);

/* The text of each label_id. Equal texts have equal ids. */
const struct intern *namer_labels(const struct namer *namer);
