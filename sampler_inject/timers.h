/*
 * timers.h - what tells a thread to take a sample, and never interrupts its system calls.
 *
 * The clock is a perf event that counts the thread's CPU time and signals only if it expires in
 * user mode. It is precise, but blind in the kernel. The tick timer is a POSIX CPU timer that
 * expires at each of the kernel's ticks (100 to 1000 a second), and whose signal is raised on the
 * way back to user mode: so for a tick in the kernel, the handler sees the very stack that entered
 * it.
 * Older kernels raise it at once, so there the timer counts only the ticks in user mode.
 *
 * A perf event lives as long as its ring is mapped, so its descriptor is closed at once. The
 * program then cannot see it or close it, and neither fork() nor exec() passes it on.
 */
#pragma once

#include <ucontext.h>

#include "guest/guest.h"

#define NO_TIMER (-1)

/* Each is for the calling thread, and returns NO_TIMER or NULL on failure. */
int timers_open_ticks(void);
void *timers_open_clock(uint64_t period_ns);

/* Each is for any thread, and accepts a failure. */
void timers_close_ticks(int timer);
void timers_close_clock(void *clock);

uint64_t timers_tick_ns(void);

/* The calling thread's CPU time: exactly, and as the ticks have shared it out. */
struct thread_times {
	uint64_t total_ns, user_ticks_ns, kernel_ticks_ns;
};

struct thread_times timers_read(void);

/* The calling thread's context switches so far. */
uint64_t timers_count_switches(void);

/*
 * A tick brings no kernel frames, so another event logs the thread's kernel stacks without
 * signalling, each with the registers that the kernel was entered with.
 */
struct kernel_log;

struct kernel_log *kernel_log_open(uint64_t period_ns);
void kernel_log_close(struct kernel_log *log);

#define MAX_KERNEL_DEPTH 128

struct kernel_stack {
	size_t depth;
	uint64_t ips[MAX_KERNEL_DEPTH]; /* leaf first */
};

/*
 * The next newest stack that was entered as at @context: by the same instruction, at the same stack
 * pointer and, for a system call, on the same descriptor. *@position starts at 0.
 */
bool kernel_log_find(const struct kernel_log *log, const ucontext_t *context, uint64_t *position,
		     struct kernel_stack *stack);
