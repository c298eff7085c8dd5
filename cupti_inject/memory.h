/*
 * memory.h - who holds the GPU's memory: tensors in PyTorch's allocator, and plain allocations.
 *
 * Everything here needs the journal's lock.
 */
#pragma once

#include "guest/guest.h"

#define MEMORY_MAX_DEVICES 128

enum owner { OWNER_PROGRAM, OWNER_TENSOR, OWNER_LIBRARY, OWNER_TENSOR_ALLOCATOR };

struct block {
	uint64_t bytes;
	uint32_t stack;
	uint8_t device;
	uint8_t owner;
	bool is_managed;
};

/* A tensor that was made, or with a negative size one that was freed. */
struct tensor_change {
	uint64_t address;
	int64_t size;
	uint64_t allocated; /* on its device, afterwards */
	uint32_t stack;
	uint8_t device;
};

void memory_add_tensor(struct tensor_change change);

/* The segments of the tensors' allocator are not counted. */
void memory_add(uint64_t address, struct block block);

/* Returns the size of the block, or 0 if there was none. */
uint64_t memory_remove(uint64_t address);
void memory_move(uint64_t from, uint64_t to);

/* Removes all of @device's blocks but its tensors. */
void memory_end_context(uint32_t device);

/* Device @number had no @bytes for @stack. It is written at once, as the program may die of it. */
void memory_refuse(uint32_t number, uint32_t stack, uint64_t bytes);

/* Adds what has been allocated since the last time, and each list that the file does not have. */
void memory_report(void);

/* The stack that allocated the unified memory at @address, or 0. */
uint32_t memory_managed_stack(uint64_t address);

/* See definitions_add_holder(). */
void memory_keep_stacks(void);
