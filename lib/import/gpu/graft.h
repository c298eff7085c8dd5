/* graft.h - stacks that are made of others. */
#pragma once

#include "base/mem.h"
#include "stream/catalog.h"

/* @root, @joint, then @rest. At the deepest that a stack may be, @root is cut short. */
static inline stack_id graft(struct catalog *cat, struct stack root, frame_id joint,
			     struct stack rest)
{
	size_t rest_depth = MIN(rest.depth, STACK_MAX_DEPTH - 1);
	size_t depth = MIN(root.depth, STACK_MAX_DEPTH - 1 - rest_depth);
	AUTO_FREE frame_id *frames = xcalloc(depth + 1 + rest_depth, sizeof(*frames));

	for (size_t i = 0; i < depth; i++)
		frames[i] = root.frames[i];
	frames[depth++] = joint;
	for (size_t i = 0; i < rest_depth; i++)
		frames[depth++] = rest.frames[i];
	return catalog_add_stack(cat, frames, depth);
}

static inline stack_id graft_leaf(struct catalog *cat, struct stack stack, frame_id leaf)
{
	return graft(cat, stack, leaf, (struct stack){ 0 });
}
