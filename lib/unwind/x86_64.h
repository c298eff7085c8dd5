/* x86_64.h - all that the unwinder knows of this processor: its registers and calling convention.
 */
#pragma once

/* DWARF's numbers. */
enum { REG_BX = 3, REG_BP = 6, REG_SP = 7, REG_IP = 16, REG_COUNT };

/* rbx, rbp and r12 to r15, which a callee preserves unless its rules say otherwise. */
#define REGS_CALLEE_SAVED (1u << REG_BX | 1u << REG_BP | 0xfu << 12)

/* For code that has no rules: it is taken to keep a frame pointer, as JIT compilers and Go do. */
extern const struct rule x86_64_frame_pointer_rule;

/* For a PLT that has no rules. The lazy binder's part of it pushes up to this many words first. */
extern const struct rule x86_64_plt_rule;
#define X86_64_PLT_MAX_PUSHES 2

/* DWARF's number for the register that is @bit of perf's sample_regs_user, or -1. */
int x86_64_register_of_bit(unsigned bit);
