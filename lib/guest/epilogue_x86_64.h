/*
 * epilogue_x86_64.h - stepping out of code that has no unwind tables, by reading the code itself.
 *
 * Much of a numerical program's time is in such code: MKL's and OpenBLAS's assembly, and the
 * kernels that oneDNN generates. It keeps no frame pointer, and to search the stack for something
 * like a return address would find stale ones. But the function's own epilogue says where its
 * return address is. So the instructions are decoded from the stopped one on to the next `ret`, and
 * those that move the stack pointer are carried out on a copy of the registers. Branches are not
 * taken, as the stack is equally deep on both sides. The result counts only if it follows a `call`.
 */
#pragma once

#include "guest/guard.h"
#include "guest/x86_64.h"

#define EPILOGUE_BODIES 64

/* Stretches of code that leave the stack alone, so that each is decoded once. Starts zeroed. */
struct epilogue_cache {
	struct {
		uintptr_t start, end;
	} bodies[EPILOGUE_BODIES];
	size_t next;
};

/* Turns the @registers of a frame that goes on at @address into its caller's. */
bool epilogue_step(struct epilogue_cache *cache, uintptr_t address, struct registers *registers,
		   struct guard *guard);

/* Whether the instruction that ends at @address can be a call. */
bool epilogue_follows_call(uintptr_t address, struct guard *guard);
