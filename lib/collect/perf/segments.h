/* segments.h - the numbered files of one perf: perf.data, perf.000001.data ... */
#pragma once

#include "supervise/session.h"

/* The files before @next exist, unless --max-disk has folded them into totals. */
struct segments {
	struct session *session;
	const char *stem; /* "perf" */
	unsigned next;
};

/* Removes the files that an earlier attempt left. */
void segments_init(struct segments *segments, struct session *session, const char *stem);

/* The caller frees it. */
char *segments_path(const struct segments *segments, unsigned number);

uint64_t segments_size(const struct segments *segments, unsigned number);

/* Whether any has a sample that is neither the launcher's nor the idle loop's. */
bool segments_have_samples(const struct segments *segments);
