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

#define MAX_FOOTPRINT_WORDS 512
#define MAX_FOOTPRINT_MODULES 10

/*
 * What a walk depended on: the return addresses and frame pointers that it read from the stack, and
 * the modules whose rules led it to them. While those are the same, so is a walk from that frame.
 */
struct footprint {
	uint64_t unloads;
	uint16_t word_count; /* even, and 0 if the walk depended on more than this can tell */
	uint16_t module_count;
	uint16_t modules[MAX_FOOTPRINT_MODULES]; /* those that could be unloaded */
	uint16_t words[MAX_FOOTPRINT_WORDS]; /* counted from the frame. The last is the highest */
};

/* One thread's last walk, leaf first. Starts zeroed. */
struct trace {
	uintptr_t stack_start, stack_end; /* the thread's, found by its first trace_take_above() */
	uint64_t unloads; /* when this changes, an address may have passed to another library */
	bool has_frame_pointers; /* set by the caller, if code without unwind tables keeps them */
	size_t depth;
	bool truncated;
	bool has_generated_code; /* a frame is in no module */
	uintptr_t first_sp;
	struct footprint footprint; /* from trace_take_above() */
	/* Return addresses. Where a signal stopped a frame, one more than its instruction's. */
	uintptr_t ips[MAX_NATIVE_DEPTH];
	uintptr_t cfas[MAX_NATIVE_DEPTH]; /* where each frame's part of the stack ends */
};

/*
 * Fills @trace, starting with the caller of the running function whose __builtin_frame_address(0)
 * is @frame. For one thread at a time.
 */
void trace_take_above(struct trace *trace, const void *frame);

/*
 * Whether the words of @footprint can be read at @frame, in the stack of @trace's thread, and its
 * modules are still loaded. It is for the same thread at a time.
 */
bool trace_may_repeat(const struct trace *trace, const void *frame,
		      const struct footprint *footprint);

/*
 * The module that holds @address will never be unloaded, so trace_take_above() need not ask the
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
