/* graft.h - a stack with one more frame at its leaf. */
#pragma once

#include "base/mem.h"
#include "stream/catalog.h"

/* At the deepest that a stack may be, @leaf takes the place of the last frame. */
static inline stack_id graft_leaf(struct catalog *cat, struct stack stack, frame_id leaf)
{
	size_t depth = MIN(stack.depth, STACK_MAX_DEPTH - 1);
	AUTO_FREE frame_id *frames = xcalloc(depth + 1, sizeof(*frames));

	for (size_t i = 0; i < depth; i++)
		frames[i] = stack.frames[i];
	frames[depth] = leaf;
	return catalog_add_stack(cat, frames, depth + 1);
}
