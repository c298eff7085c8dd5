/* space.h - the code that is mapped in one process, or in the kernel. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/mem.h"

struct mapping {
	uint64_t start, end;
	uint64_t bias;	     /* added to an ip, it gives the address as @image counts */
	struct image *image; /* borrowed */
};

struct space {
	VEC(struct mapping) mappings; /* sorted, and apart from each other */
};

void space_fini(struct space *space);

/* @to must be empty. */
void space_copy(struct space *to, const struct space *from);

/*
 * Replaces whatever was in @mapping's range, as mmap() does; without an image it leaves a hole.
 * Returns whether any address has changed its meaning.
 */
bool space_map(struct space *space, struct mapping mapping);

/* The mapping that covers @ip, or NULL. Borrowed until @space changes. */
const struct mapping *space_find(const struct space *space, uint64_t ip);
