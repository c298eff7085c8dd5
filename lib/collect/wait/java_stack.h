/* java_stack.h - names the interpreted Java methods in the stack of a thread that waits. */
#pragma once

#include "collect/wait/native_stack.h"

/* It does nothing unless the process is a JVM with the in-process sampler. */
void java_name_frames(struct native_stack *stack, struct target *target);
