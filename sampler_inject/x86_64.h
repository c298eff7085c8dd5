/* x86_64.h - what the sampler needs to know of the processor. */
#pragma once

#include <asm/perf_regs.h>
#include <ucontext.h>

#include "guest/guest.h"

/* Calls @function(@argument) on the stack that ends at @top, which is aligned to 16 bytes. */
void call_on_stack(void *argument, void (*function)(void *), void *top);

/* A system call with no help from glibc. Returns its result, or an error number negated. */
long raw_system_call(long number, const long arguments[6]);

/* What the kernel puts on the stack to deliver a signal. */
size_t signal_frame_bytes(void);

/* The registers with which a thread entered the kernel, in the order that perf logs them. */
struct kernel_entry {
	uint64_t first_argument, sp, ip;
};

#define ENTRY_PERF_REGISTERS (1u << PERF_REG_X86_DI | 1u << PERF_REG_X86_SP | 1u << PERF_REG_X86_IP)

/* Whether the thread at @context has come back from the kernel by the way that @entry went in. */
bool kernel_entry_matches(struct kernel_entry entry, const ucontext_t *context);
