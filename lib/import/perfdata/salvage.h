/*
 * salvage.h - tells records from damage.
 *
 * The format has no checksums and no marks to find one's place by. But a sample has just the length
 * that its contents call for, and each record's size leads to the next, which chance rarely
 * imitates.
 */
#pragma once

#include "import/perfdata/decode.h"

/* A window this long, or one that reaches the end, is always enough for a verdict. */
#define SALVAGE_WINDOW (2 * PERF_RECORD_SIZE_LIMIT)

/* The bytes from some place onwards. */
struct window {
	struct slice bytes;
	bool is_last; /* nothing follows them */
};

enum verdict {
	VERDICT_RECORD,
	VERDICT_DAMAGE,
	VERDICT_CUT, /* the window ends too soon to tell */
};

/* Judges what stands where a record should start, and decodes it if it is one. */
enum verdict salvage_judge(const struct perf_events *events, struct window window,
			   struct perf_record *rec);

/*
 * How many bytes of @window are surely no start of a record. *@is_found says whether one starts
 * right after them; if not, search on from there with a longer window.
 */
size_t salvage_search(const struct perf_events *events, struct window window, bool *is_found);
