/* contents.h - what goes into a pack: the recording's files, and the symbols that it needs. */
#pragma once

#include <sys/stat.h>

#include "import/perfdata/reading.h"

struct content {
	char *name; /* inside the pack's folder */
	char *path;
	struct stat info;
};

/* Set the first four, which are borrowed, and zero the rest. */
struct contents {
	const char *scratch_dir;     /* the symbols are saved here */
	const struct stat *left_out; /* the pack itself, if it exists */
	const struct binary_search *search;
	struct sink *sink;

	VEC(struct content) list; /* each directory before what it holds */
	size_t recordings;
};

void contents_fini(struct contents *contents);

/* Reads the recording @source, to learn which binaries it touched. */
bool contents_gather(struct contents *contents, const char *source, struct error *err);
