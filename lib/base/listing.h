/* listing.h - the names in a directory. */
#pragma once

#include "base/error.h"

/* Zeroed is empty. vec_for_each() works on it. */
struct listing {
	char **items;
	size_t len;
	size_t cap;
};

/* All but "." and "..", sorted as `ls -v` would: perf.2.data before perf.10.data. */
bool listing_init(struct listing *listing, const char *dir, struct error *err);
void listing_fini(struct listing *listing);
