/* logbook.h - what a finished recording.pp says, for those who read the recording. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "stream/record.h"

/* Zeroed says nothing. */
struct logbook {
	name_id origin;
	VEC(struct record) records;
	int64_t cpu_time_ns;  /* of the command; 0 if unknown */
	struct map profilers; /* from pid to place in @lives */
	VEC(struct profiler_life) lives;
};

/* A @dir without recording.pp is fine. One of a newer version is not. */
bool logbook_read(struct logbook *book, const char *dir, struct catalog *cat, struct error *err);
void logbook_fini(struct logbook *book);

/* Whether @pid was perfrec, or worked for it, at @time_ns. */
bool logbook_is_profiler(const struct logbook *book, int64_t pid, int64_t time_ns);

/* @origin with the recording's host and rank, and its clock unless it has one. */
name_id logbook_stamp(const struct logbook *book, struct catalog *cat, name_id origin);
