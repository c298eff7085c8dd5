/*
 * native_stack.h - the call chain of a thread that is off the CPU, on x86-64.
 *
 * Its stack is copied in one piece and unwound by the binaries' call frame information.
 */
#pragma once

#include "collect/wait/registers_x86_64.h"
#include "collect/wait/target.h"

struct native_frame {
	frame_id id; /* with a binary and an address, but no name */
	const struct code_file *file;
	uint64_t ip;
	uint64_t end; /* the address just above its part of the stack */
};

/* Zeroed is empty. It is meant to be used again and again. */
struct native_stack {
	VEC(struct native_frame) frames; /* leaf first */
	bool is_whole;			 /* the last frame has no caller */
	uint64_t start;			 /* the address of @bytes */
	struct buf bytes;
	int64_t copied_ns; /* when the thread's memory was last read */
};

void native_stack_fini(struct native_stack *stack);

/*
 * Without a stack pointer there are no frames. *@top is
 * where this thread's stack was found to end, or 0; it keeps the next copy small.
 */
void native_stack_read(struct native_stack *stack, struct target *target,
		       struct user_registers registers, uint64_t *top);
