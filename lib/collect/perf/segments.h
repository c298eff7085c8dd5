/* segments.h - the numbered files of one perf: perf.data, perf.000001.data ... */
#pragma once

#include "supervise/session.h"

/* The files from @oldest up to, and not including, @next exist. */
struct segments {
	struct session *session;
	const char *stem; /* "perf" */
	unsigned oldest, next;
};

/* Removes the files that an earlier attempt left. */
void segments_init(struct segments *segments, struct session *session, const char *stem);

/* The caller frees it. */
char *segments_path(const struct segments *segments, unsigned number);

uint64_t segments_size(const struct segments *segments, unsigned number);

/* Deletes the oldest until all fit in @cap_bytes, but never the @kept newest. */
void segments_trim(struct segments *segments, uint64_t cap_bytes, unsigned kept);

/* Whether any has a sample that is neither the launcher's nor the idle loop's. */
bool segments_have_samples(const struct segments *segments);
