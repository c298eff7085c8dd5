/* top.h - tables of where a profile's weight is: by code, or by who ran it. */
#pragma once

#include "base/output.h"
#include "view/ranking.h"

#define TOP_BY_CHOICES "function|line|binary|thread|process|container|device|host|rank"
enum top_by {
	BY_FUNCTION = RANK_FUNCTIONS,
	BY_LINE = RANK_LINES,
	BY_BINARY = RANK_BINARIES,
	BY_THREAD,
	BY_PROCESS,
	BY_CONTAINER,
	BY_DEVICE,
	BY_HOST,
	BY_RANK,
};

struct top_options {
	enum top_by by;
	enum ranking_order order;
	uint64_t limit; /* rows of each table; 0 is all */
	bool tsv;
};

/* What a profile must keep for @by. */
unsigned top_keep(enum top_by by);

/* One table for each event of the settled @profile. */
void top_print(const struct profile *profile, const struct top_options *options,
	       struct output *out);
