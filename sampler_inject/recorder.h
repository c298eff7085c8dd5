/*
 * recorder.h - taking a thread's stack and writing it down, with no lock.
 *
 * All that this needs is in a recorder: a stack to run on, the unwinder's cache, the tree of stacks
 * seen so far and a file. A thread claims the first recorder that is free, and makes another if
 * none is, so it never waits. Few threads take a sample at the same moment, so a process has only a
 * few, and a new thread finds their caches warm.
 */
#pragma once

#include "guest/sample_layout.h"
#include "sampler_inject/timers.h"

/* Calls @function with a recorder claimed, and on its stack. Every signal must be blocked. */
void recorder_run(void (*function)(void *), void *argument);

/* The same from outside the handler, where it blocks them. */
void recorder_run_from_program(void (*function)(void *), void *argument);

struct sample_request {
	enum sample_kind kind;
	struct sample_taken taken;	     /* but for its node and CPU */
	const ucontext_t *context;	     /* NULL for SAMPLE_END */
	const struct kernel_log *kernel_log; /* or NULL */
	uintptr_t stack_start, stack_end;    /* what is known to be readable */
	bool is_in_kernel;
	bool may_be_put_off; /* if the interpreter is in the middle of linking a frame */
};

/* Only within recorder_run(). Returns whether a record was written. */
bool recorder_record(const struct sample_request *request);

/* Says in a file that @obstacle was met. It may be called anywhere. */
void recorder_note(enum sample_obstacle obstacle);

/* Tells perfrec that no more samples will come. It may be called anywhere. */
void recorder_stop(void);

/* Gives back the memory of a process that has stopped being sampled. Nothing is noted after it. */
void recorder_release(void);

/* In a child of fork(). */
void recorder_forget_parent(void);
