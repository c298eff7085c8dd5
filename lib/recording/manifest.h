/* manifest.h - the one reader of recording.pp. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "stream/record.h"

/* Zeroed says nothing. */
struct manifest {
	name_id origin, kernel_release;
	bool is_too_new;
	VEC(struct record) records;
	struct map profilers; /* from pid to place in @lives */
	VEC(struct profiler_life) lives;
};

/* A @dir without recording.pp is fine. One of a newer version is not. */
bool manifest_read(struct manifest *manifest, const char *dir, struct catalog *cat,
		   struct error *err);

/* The same for a stage that only wants the facts, and leaves it to refine to tell of losses. */
bool manifest_read_quietly(struct manifest *manifest, const char *dir, struct catalog *cat,
			   struct error *err);
void manifest_fini(struct manifest *manifest);

/* Whether @pid was perfrec, or worked for it, at @time_ns. */
bool manifest_is_profiler(const struct manifest *manifest, int64_t pid, int64_t time_ns);

/* @origin with the recording's host and rank, and its clock unless it has one. */
name_id manifest_stamp(const struct manifest *manifest, struct catalog *cat, name_id origin);
