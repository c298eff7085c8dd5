/*
 * trace_rows.h - the pid and tid under which a trace viewer shows each track, and their names.
 *
 * Real ids are kept where they are free. Viewers take an id to mean one thing in the whole trace,
 * so those of a second host, and of tracks that are no thread, come from above Linux's range.
 */
#pragma once

#include "base/output.h"
#include "export/timeline.h"

struct row {
	uint32_t pid, tid;
};

/* Zeroed but for the first two is empty. */
struct trace_rows {
	const struct timeline *timeline;
	struct output *out;
	struct map by_track, pids, owners;
	uint32_t invented;
	size_t names_written;
};

void trace_rows_fini(struct trace_rows *rows);

/*
 * The row of the track @number. What overlaps on a track goes on further lanes, counted from 0. A
 * new row's names are written as events, so the first event of a trace is always one of these.
 */
struct row trace_rows_get(struct trace_rows *rows, uint32_t number, uint32_t lane);
