/*
 * stacks.h - the id of the calling thread's stack, which is defined if it is new.
 *
 * Taking a stack needs the journal's lock, and may end the life of ids: see definitions_prepare().
 */
#pragma once

#include "cupti_inject/thread.h"

/* Needs libcupti_subscribe(). */
void stacks_start(void);

/* Takes a reference to the libraries that most stacks lead through, which makes a walk cheaper. */
void stacks_hold_libraries(void);

/* The whole stack, which ends in the driver call that the thread is in. */
uint32_t stacks_take(struct thread *thread);

/* The stack down to its last Python frame, in a fraction of the time. With no Python, all of it. */
uint32_t stacks_take_python(struct thread *thread);

/* Whether a stack has led through PyTorch since the last call. It needs no lock. */
bool stacks_met_pytorch(void);
