/*
 * recording.h - what a recording is, and what its files are called. See docs/recording.md.
 *
 * Whatever asks whether a path is a recording, which sources it has or which ranks it holds, asks
 * here, so that every command gives the same answer.
 */
#pragma once

#include <stdint.h>

#include "base/listing.h"

#define RECORDING_VERSION 2

#define RECORDING_LOG "recording.pp"
#define RECORDING_SYMBOLS "symbols"
#define RECORDING_GPU "gpu"
#define RECORDING_SAMPLER "sampler"
#define RECORDING_WAIT "wait"
#define RECORDING_RUNTIME "runtime"
#define RECORDING_POWER "power.pp"
#define RECORDING_CPU_TIME "cpu-time.pp"
#define RECORDING_TOTALS "totals.pp.zst"
#define RECORDING_LOCK "totals.lock"
#define RECORDING_PROFILE "profile.pp"
#define RECORDING_PACK_MARK "PACK"

/* perf's files are STEM.data, then STEM.000001.data and so on. */
#define RECORDING_PERF "perf"
#define RECORDING_DWARF "dwarf"
#define RECORDING_FP "fp"
#define RECORDING_LAUNCHES "launches"

enum recording_kind {
	RECORDING_KIND_NONE,	  /* a directory that is none of these */
	RECORDING_KIND_FILE,	  /* any file, or the directory of `perf record --threads` */
	RECORDING_KIND_DIRECTORY, /* it has recording.pp, or one of the sources */
	RECORDING_KIND_RANKS,	  /* it holds such directories */
};

enum recording_kind recording_classify(const char *path);

/* Whether perfrec or report writes a file or folder called @name into a recording. */
bool recording_owns_name(const char *name);

/* Whether @dir has @name with something in it. For a stem, any of its files will do. */
bool recording_has(const char *dir, const char *name);

/* Each of these adds paths to @paths, in order. */
void recording_list_perf_files(struct listing *paths, const char *dir, const char *stem);
void recording_list_ranks(struct listing *paths, const char *dir);

/*
 * Adds the recordings at any depth below @tree, relative to it and in byte order: each directory
 * with a recording.pp, and each of perf's files or packs whose name matches one of @globs, or the
 * usual ones if there are none. A directory that cannot be entered is listed, so that it fails.
 */
void recording_list_tree(struct listing *paths, const char *tree, const char *const *globs,
			 size_t glob_count);

/* The folder of saved symbols in @dir, or NULL if it has none. The caller frees it. */
char *recording_symbols_dir(const char *dir);

/* Whether perfrec is still writing to @dir. */
bool recording_is_live(const char *dir);

/* Whether the profile.pp in @dir was made after the last change to its sources. */
bool recording_has_current_profile(const char *dir);

/* The bytes that the recording's own files take. */
uint64_t recording_size(const char *dir);
