/*
 * header.h - the columns that `perf script` prints before a sample's frames.
 *
 *	[COMM] [PID/TID | ID] [[CPU]] [MISC] [DATE TIME] [SECONDS:] [PERIOD] [EVENT:] [PAYLOAD]
 *
 * Any may be missing, and COMM may hold anything. The order and the widths are those of
 * perf_sample__fprintf_start() and process_event() in perf's builtin-script.c.
 */
#pragma once

#include "base/buf.h"
#include "stream/record.h"

#define COMM_MAX_LEN 15 /* the kernel's limit */

enum column {
	COLUMN_COMM = 1 << 0,
	COLUMN_ID = 1 << 1,
	COLUMN_CPU = 1 << 2,
	COLUMN_TIME = 1 << 3,
	COLUMN_PERIOD = 1 << 4,
	COLUMN_EVENT = 1 << 5,
};

enum header_match {
	HEADER_NONE,
	HEADER_POSSIBLE, /* "kiln ": a header if frames follow it */
	HEADER_CERTAIN,
};

/* The slices point into the line. A lone id is taken for the tid, as perf prints by default. */
struct header {
	unsigned columns;
	struct slice comm, time, event;
	struct slice payload; /* with the spaces before it; empty if there are only those */
	int64_t pid, tid, cpu, time_ns;
	uint64_t period;
	bool is_padded; /* COMM is right-aligned, as perf has it for samples without call chains */
};

/* @last_columns, those of the header before or 0, decides whether "pool 3" ends in an id. */
enum header_match header_parse(struct slice line, unsigned last_columns, struct header *header);

/* Whether @text holds a time column, as where a second run was joined to a line that was cut. */
bool header_is_within(struct slice text);

/* The usual header differs from the last only in its time and perhaps its period. Zeroed is none.
 */
struct last_header {
	struct buf line;
	size_t time_start, period_end; /* in @line */
};

void last_header_fini(struct last_header *last);

/* Remembers @line, which parsed as @header, or forgets the last if it will not do. */
void last_header_set(struct last_header *last, struct slice line, const struct header *header);

/* Whether @line, padded as input is, repeats the last. If so it sets the time and the period. */
bool last_header_match(const struct last_header *last, struct slice line, int64_t *time_ns,
		       uint64_t *period);
