/* numbered.h - the files STEM.0, STEM.1 ... of a directory, some of which may be missing. */
#pragma once

#include "base/listing.h"

/* Fills @paths with each @dir/@stem.N@suffix, in the order of N. */
bool numbered_files_list(struct listing *paths, const char *dir, const char *stem,
			 const char *suffix, struct error *err);
