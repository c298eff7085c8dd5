/* numbered.h - the files STEM.0, STEM.1 ... of a directory, some of which may be missing. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct numbered_file {
	uint64_t number;
	char *path;
};

/* Zeroed is empty. The vec_ macros work on it. */
struct numbered_files {
	struct numbered_file *items;
	size_t len;
	size_t cap;
};

void numbered_files_fini(struct numbered_files *files);

/* Adds each @dir/@stem.N@suffix, and sorts by N. */
bool numbered_files_find(struct numbered_files *files, const char *dir, const char *stem,
			 const char *suffix, struct error *err);
