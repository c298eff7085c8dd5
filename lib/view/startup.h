/*
 * startup.h - when a run's start-up ended, and when its exit began.
 *
 * A short run of a long job is mostly imports, compilation and warm-up, which hide what the job
 * will spend its hours on. Two things show where they end.
 *
 * A program that loops on the GPU has started up once it has been round the loop: when the kernels
 * that recur through the middle of its GPU work have all been seen. Otherwise the stacks tell which
 * time imports or compiles, and start-up ends where that time is furthest ahead of the rest of
 * the user's work. So one late import does not move it. The exit, in which Python can spend a
 * second freeing objects, is found the same way from the other end.
 */
#pragma once

#include "view/view.h"

struct startup {
	/* The steady part's slots. 0 and NO_SLOT where there is too little to set apart. */
	uint32_t from_ms, to_ms;
	uint64_t length_ns, steady_ns, exit_ns;
	uint64_t cpu, importing, compiling; /* start-up's weights in the first CPU event */
	bool has_warm_up;
};

/* The profile is settled, and has KEEP_STACK and KEEP_SLOT. */
struct startup startup_find(const struct view *view);
