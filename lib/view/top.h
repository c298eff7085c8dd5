/* top.h - tables of where a profile's weight is: by code, or by who ran it. */
#pragma once

#include "base/output.h"
#include "view/groups.h"
#include "view/ranking.h"

/* Those of enum ranking_by, and then those of enum group_by. */
#define TOP_BY_CHOICES \
	"function|line|binary|own|own-line|module|comm|thread|process|container|device|host|rank"
enum top_by {
	BY_FUNCTION = RANK_FUNCTIONS,
	BY_COMM = RANK_MODULES + 1,
	BY_RANK = BY_COMM + GROUP_RANKS,
};

struct top_options {
	enum top_by by;
	enum ranking_order order;
	uint64_t limit; /* rows of each table; 0 is all */
	bool tsv;
};

/* What a profile must keep for @by. */
unsigned top_keep(enum top_by by);

/* One table for each event of the view's settled profile. */
void top_print(const struct view *view, const struct top_options *options, struct output *out);
