/*
 * schedule.h - when a thread takes a sample, and what that weighs.
 *
 * User time is sampled by the thread's clock. Its first period is a random part of the usual one,
 * so a thread that lives for a tenth of a period is sampled one time in ten. Every few samples the
 * period is drawn anew, so that no loop of the program's can keep step with it. Kernel time is
 * sampled at the ticks that fall in the kernel, and so is all time on a thread that has no clock.
 * Each record also says how much CPU time the kernel has charged, to which the reader scales them.
 */
#pragma once

#include <stdatomic.h>

#include "sampler_inject/timers.h"

/* One thread's. Any thread may stop the first two; the rest is its own, with the signal blocked. */
struct schedule {
	void *_Atomic clock;
	atomic_int tick_timer;

	uint32_t tid;
	char name[16];
	uint64_t name_expires_ns;
	uintptr_t stack_start, stack_end; /* the part that has been probed */

	uint64_t since_ns; /* 0 until it is sampled */
	struct thread_times seen;
	uint64_t recorded_ns; /* its CPU time at its last record */

	uint64_t period_ns, samples, redraw_at;
	uint64_t first_period_ns; /* while the clock runs to its first sample */
	uint64_t opened_at_ns;	  /* its CPU time when that began */
	uint64_t put_off_ns;	  /* weight that the next sample carries too */
	uint64_t cost_ns;	  /* of a sample */
	uint64_t resume_at_ns;	  /* its CPU time before which no sample is taken */
	uint64_t tick_weight_ns;  /* of the ticks since the last that was sampled */
	uint64_t switches, switches_read_at_ns;

	struct kernel_log *kernel_log;
	unsigned kernel_permille; /* of its recent ticks */
	unsigned refusals;	  /* of samples in a row */
	bool has_tried_log, is_log_fast, has_short_bursts, is_stack_complete;
};

/*
 * Starts the calling thread's tick timer. Sampling begins at a tick once the thread has used enough
 * CPU time to be worth a file. @stack_end is a page boundary near the root of its stack.
 */
void schedule_start(struct schedule *schedule, uintptr_t stack_end);

/* Stops the timers that signal. */
void schedule_stop(struct schedule *schedule);

/* In a child of fork(), which has none of its parent's timers and samples. */
void schedule_forget_parent(struct schedule *schedule);

/* These three are for recorder_run(). */

/* Begins sampling now. */
void schedule_begin(struct schedule *schedule);
void schedule_on_timer(struct schedule *schedule, bool is_tick, const ucontext_t *context);

/* Records the last of the thread's CPU time, after schedule_stop(). */
void schedule_end(struct schedule *schedule);
