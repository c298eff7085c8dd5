/*
 * trace.h - the calling thread's native stack, in a few nanoseconds a frame.
 *
 * Only rules are cached, and a rule depends on nothing but its address. Every return address is
 * read from the stack each time, so a walk cannot mistake one caller for another.
 */
#pragma once

#include "guest/cfi.h"

#define MAX_NATIVE_DEPTH 1024

/* One thread's last walk, leaf first. Starts zeroed. */
struct trace {
	uintptr_t stack_start, stack_end; /* the thread's, found by the first walk */
	size_t depth;
	bool truncated;
	uintptr_t ips[MAX_NATIVE_DEPTH];  /* return addresses */
	uintptr_t cfas[MAX_NATIVE_DEPTH]; /* where each frame's part of the stack ends */
};

/*
 * Fills @trace, starting with the caller's frame. @unloads counts the libraries that have been
 * unloaded, whose addresses may now hold other code. For one thread at a time.
 */
void trace_take(struct trace *trace, uint64_t unloads);
