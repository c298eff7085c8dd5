/*
 * stack_tree.h - the stacks that a file already defines, as a tree of frames.
 *
 * A hash table maps a parent and a frame to their node. When it is full it is emptied, and the file
 * says so, which bounds the memory of both the writer and the reader. A stack mostly starts as the
 * last one did, so that one's nodes are tried first: they are together in memory, while each probe
 * of the table misses the processor's caches.
 */
#pragma once

#include "guest/cpython.h"
#include "guest/modules.h"
#include "sampler_inject/sample_file.h"
#include "sampler_inject/timers.h"

#define STACK_TREE_MAX_IDS (1 << 18)
#define STACK_TREE_MAX_DEPTH (MAX_NATIVE_DEPTH + MAX_PYTHON_DEPTH + 2)

/* What tells one definition from another. It has no padding. */
struct definition_key {
	uint64_t place, stamp;
	uint32_t parent, detail;
};

/* Set @file and zero the rest. */
struct stack_tree {
	struct sample_file *file;
	uint32_t last_id;
	uint64_t unloads;
	uint32_t slot_mask; /* the table grows with its use, so that it touches few pages */

	size_t depth, deepest; /* of the stack that is being added, and of any */
	struct known_node {
		struct definition_key key;
		uint32_t id;
	} last_stack[STACK_TREE_MAX_DEPTH];

	/* Room to build a record. */
	struct python_source source;
	_Alignas(8) char record[sizeof(struct sample_module) + PATH_MAX];

	uint32_t slots[2 * STACK_TREE_MAX_IDS]; /* ids, by open addressing */
	struct definition_key keys[STACK_TREE_MAX_IDS];
};

void stack_tree_clear(struct stack_tree *tree);

/* The leaf of the stack that has each Python frame after the native one that was running it. */
uint32_t stack_tree_add(struct stack_tree *tree, const struct trace *native,
			const struct python_stack *python, struct guard *guard);

/* The leaf of @kernel, or with NULL of unknown kernel code, under the last stack's @user_leaf. */
uint32_t stack_tree_add_kernel(struct stack_tree *tree, uint32_t user_leaf,
			       const struct kernel_stack *kernel);
