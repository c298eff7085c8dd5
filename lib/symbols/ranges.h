/* ranges.h - address ranges that may nest or overlap, searched by address. Zeroed is empty. */
#pragma once

#include <stdint.h>

#include "base/mem.h"

struct address_range {
	uint64_t start;
	uint32_t size;
	uint32_t item; /* the user's */
};

struct ranges {
	VEC(struct address_range) list;
	uint32_t *outer; /* for each range, 1 + the index of the last before it that ends later */
	uint64_t *group_starts; /* of every few ranges: a search of these stays in the cache */
};

void ranges_fini(struct ranges *ranges);

/* A size over 4 GiB is cut to that. */
static inline void ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, size_t item)
{
	uint32_t held = (uint32_t)MIN(MIN(size, UINT32_MAX), UINT64_MAX - start);

	vec_push(&ranges->list, (struct address_range){ start, held, (uint32_t)item });
}

/* Orders by start, and equal starts as they were added. */
void ranges_sort(struct ranges *ranges);

/* Sorts, and makes ready to search. Nothing may change after it. */
void ranges_finish(struct ranges *ranges);

/* The last range in that order that covers @address, which is the innermost, or NULL. */
const struct address_range *ranges_find(const struct ranges *ranges, uint64_t address);

/* The one before @range that covers @address too, or NULL. */
const struct address_range *ranges_find_next(const struct ranges *ranges,
					     const struct address_range *range, uint64_t address);
