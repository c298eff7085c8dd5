/*
 * compact.h - keeps a recording within a size, by folding its oldest files into totals.
 *
 * A file's last change is later than every record in it. So the oldest closed files are chosen
 * until enough would be freed, the cut is put just after the last of them, and they are deleted
 * once the new totals are in place. So are the lines of perf maps that only they needed.
 * If it is killed on the way, nothing is lost or counted twice.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Past this, a recording is compacted: early, since it grows on meanwhile. */
static inline uint64_t compact_threshold(uint64_t max_bytes)
{
	return max_bytes / 4 * 3;
}

/* With @has_ended no collector writes any more, though perfrec may still hold the directory. */
bool compact_recording(const char *dir, uint64_t max_bytes, bool has_ended, struct error *err);
