/* x86_64.h - the processor's registers, as its ABI numbers them for DWARF. */
#pragma once

#include <ucontext.h>

#include "guest/guest.h"

enum { REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_IP = 16, REGISTER_COUNT };

struct registers {
	uintptr_t values[REGISTER_COUNT];
	uint32_t known; /* a bit for each */
};

#ifdef __x86_64__

static inline struct registers registers_at_signal(const ucontext_t *context)
{
	static const uint8_t places[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	struct registers registers = { .known = (1u << REGISTER_COUNT) - 1 };

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers.values[i] = (uintptr_t)context->uc_mcontext.gregs[places[i]];
	return registers;
}

#endif
