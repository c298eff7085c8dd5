/* manifest.h - what a finished recording.pp says, for those who read the recording. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "stream/record.h"

/* Zeroed says nothing. */
struct manifest {
	name_id origin;
	VEC(struct record) records;
	int64_t cpu_time_ns;  /* of the command; 0 if unknown */
	struct map profilers; /* from pid to place in @lives */
	VEC(struct profiler_life) lives;
};

/* A @dir without recording.pp is fine. One of a newer version is not. */
bool manifest_read(struct manifest *book, const char *dir, struct catalog *cat, struct error *err);
void manifest_fini(struct manifest *book);

/* Whether @pid was perfrec, or worked for it, at @time_ns. */
bool manifest_is_profiler(const struct manifest *book, int64_t pid, int64_t time_ns);

/* @origin with the recording's host and rank, and its clock unless it has one. */
name_id manifest_stamp(const struct manifest *book, struct catalog *cat, name_id origin);
