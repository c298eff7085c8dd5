/*
 * trace.h - a thread's own native stack, in a few nanoseconds a frame.
 *
 * Only rules are cached, and a rule depends on nothing but its address. Every return address is
 * read from the stack each time, so a walk cannot mistake one caller for another.
 */
#pragma once

#include <ucontext.h>

#include "guest/guard.h"

/* The sampler is built with room for more. */
#ifndef MAX_NATIVE_DEPTH
#define MAX_NATIVE_DEPTH 1024
#endif

/* One thread's last walk, leaf first. Starts zeroed. */
struct trace {
	uintptr_t stack_start, stack_end; /* the thread's, found by its first trace_take_here() */
	uint64_t unloads; /* when this changes, an address may have passed to another library */
	bool has_frame_pointers; /* set by the caller, if code without unwind tables keeps them */
	size_t depth;
	bool truncated;
	bool has_generated_code; /* a frame is in no module */
	uintptr_t first_sp;
	/* Return addresses. Where a signal stopped a frame, one more than its instruction's. */
	uintptr_t ips[MAX_NATIVE_DEPTH];
	uintptr_t cfas[MAX_NATIVE_DEPTH]; /* where each frame's part of the stack ends */
};

/* Fills @trace, starting with the caller's frame. For one thread at a time. */
void trace_take_here(struct trace *trace);

/*
 * The module that holds @address will never be unloaded, so trace_take_here() need not ask the
 * loader about it at every walk. It is for the same thread at a time.
 */
void trace_assume_loaded(uintptr_t address);

/* The cache of rules: unwinder_size() bytes that start zeroed, for one thread at a time. */
struct unwinder;
size_t unwinder_size(void);

/* Fills @trace, starting with the frame that a signal stopped. It is async-signal-safe. */
void trace_take_at_signal(struct trace *trace, const ucontext_t *context, struct unwinder *unwinder,
			  struct guard *guard);

/* Where frame @index's part of the stack starts. */
static inline uintptr_t trace_sp(const struct trace *trace, size_t index)
{
	return index ? trace->cfas[index - 1] : trace->first_sp;
}
