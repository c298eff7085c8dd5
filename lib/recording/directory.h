/* directory.h - makes a recording directory, and says who may write there. */
#pragma once

#include "recording/recording.h"

#define LABEL_PROFILER "profiler"
#define LABEL_PROFILER_START "profiler-start"
#define LABEL_PROFILER_END "profiler-end"
#define LABEL_RUN "run"
#define LABEL_CPU_TIME "cpu-time"

/*
 * Makes the directory if need be, and creates its recording.pp. @wanted may be NULL, for the first
 * free default name, and so may @rank. It refuses an earlier recording unless @replace, and one in
 * progress always. Returns the locked descriptor and sets @path, which is absolute and which the
 * caller frees, or returns -1.
 */
int directory_claim(const char *wanted, const char *rank, bool replace, char **path,
		    struct error *err);

/* The space that this user has left on the disk of @path, or 0 if that is not known. */
uint64_t directory_free_bytes(const char *path);

/* Whether the recording in @path takes more space than is left free. */
bool directory_crowds_disk(const char *path);

/* Removes what a recording and its report put in @path, and @path too if that leaves it empty. */
void directory_discard(const char *path);
