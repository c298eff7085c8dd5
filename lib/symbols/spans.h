/* spans.h - address ranges that may nest or overlap, searched by address. Zeroed is empty. */
#pragma once

#include <stdint.h>

#include "base/mem.h"

struct span {
	uint64_t start;
	uint32_t size;
	uint32_t item; /* the user's */
};

struct spans {
	VEC(struct span) list;
	uint32_t *outer; /* for each span, 1 + the index of the last before it that ends later */
};

void spans_fini(struct spans *spans);

/* A size over 4 GiB is cut to that. */
static inline void spans_add(struct spans *spans, uint64_t start, uint64_t size, size_t item)
{
	uint32_t held = (uint32_t)MIN(MIN(size, UINT32_MAX), UINT64_MAX - start);

	vec_push(&spans->list, (struct span){ start, held, (uint32_t)item });
}

/* Orders by start, and equal starts as they were added. */
void spans_sort(struct spans *spans);

/* Sorts, and makes ready to search. Nothing may change after it. */
void spans_finish(struct spans *spans);

/* The last span in that order that covers @address, which is the innermost, or NULL. */
const struct span *spans_find(const struct spans *spans, uint64_t address);

/* The one before @span that covers @address too, or NULL. */
const struct span *spans_find_next(const struct spans *spans, const struct span *span,
				   uint64_t address);
