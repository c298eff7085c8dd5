/*
 * repeat.h - a short cut for the usual header, which differs from the last only in its time and
 * perhaps its period. Zeroed has no last header.
 */
#pragma once

#include "base/buf.h"
#include "import/perftext/header.h"

struct repeat {
	struct buf line;
	size_t time_start, period_end; /* in @line */
};

void repeat_fini(struct repeat *repeat);

/* Remembers @line, of which @header is the reading, or forgets the last if it will not do. */
void repeat_remember(struct repeat *repeat, struct slice line, const struct header *header);

/* Whether @line, padded as input is, repeats the last. If so it sets the time and the period. */
bool repeat_match(const struct repeat *repeat, struct slice line, int64_t *time_ns,
		  uint64_t *period);
