/* thread.h - the threads that are sampled, from their start to their end. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "guest/guest.h"

bool threads_init(void);

/* Begins to sample the calling thread: @at_once, or else as schedule_start() says. */
void thread_start(bool at_once);

/* Records the calling thread's last CPU time, and stops its timers. */
void thread_finish(void);

/* The handler of SAMPLE_SIGNAL. */
void thread_on_signal(int signal, siginfo_t *info, void *context);

/* The signal stack that the calling thread was given, or NULL. */
const stack_t *thread_signal_stack(void);

void threads_stop_all(void);
void threads_start_in_child(void);
