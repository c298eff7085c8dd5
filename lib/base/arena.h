/* arena.h - allocations that never move and are freed together. Zeroed is empty. */
#pragma once

#include "base/mem.h"
#include "base/slice.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t room;
	size_t size; /* bytes taken from malloc() */
};

void arena_fini(struct arena *arena);

/* @size bytes, not zeroed, aligned to 8. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t size);

/* A copy of @text, aligned to 8 and followed by a NUL. */
struct slice arena_copy(struct arena *arena, struct slice text);
