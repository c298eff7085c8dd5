#include "base/arena.h"

#define FIRST_BLOCK_SIZE ((size_t)4 << 10)
#define LARGEST_BLOCK_SIZE (HUGE_PAGE_SIZE - sizeof(struct arena_block))

struct arena_block {
	struct arena_block *previous;
	_Alignas(8) char bytes[];
};

void arena_fini(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->previous;
		free(block);
	}
	*arena = (struct arena){ 0 };
}

static char *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = xalloc_table(sizeof(*block) + size);

	block->previous = arena->blocks;
	arena->blocks = block;
	arena->size += size;
	return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = (MAX(size, 1) + 7) & ~(size_t)7;
	if (unlikely(size > arena->room)) {
		size_t block_size = MIN(MAX(arena->size, FIRST_BLOCK_SIZE), LARGEST_BLOCK_SIZE);

		/* A large request gets a block to itself, so that the current one is not wasted. */
		if (size > block_size / 4)
			return add_block(arena, size);
		arena->next = add_block(arena, block_size);
		arena->room = block_size;
	}
	arena->next += size;
	arena->room -= size;
	return arena->next - size;
}

struct slice arena_copy(struct arena *arena, struct slice text)
{
	char *copy = arena_alloc(arena, text.len + 1);

	if (text.len)
		memcpy(copy, text.ptr, text.len);
	copy[text.len] = '\0';
	return (struct slice){ copy, text.len };
}
