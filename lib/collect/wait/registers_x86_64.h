/* registers_x86_64.h - the registers from which a stack is unwound. */
#pragma once

#include <stdint.h>

/* In the order in which the kernel writes them to a sample. One that is not known is 0. */
struct user_registers {
	uint64_t bp, sp, ip;
};

/* The same as a perf event's sample_regs_user, by the numbers in <asm/perf_regs.h>. */
#ifdef __x86_64__
#define USER_REGISTERS_MASK (1 << 6 | 1 << 7 | 1 << 8)
#else
#define USER_REGISTERS_MASK 0 /* which the kernel refuses */
#endif
