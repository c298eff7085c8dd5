#include "unwind/x86_64.h"

#include "unwind/rule.h"

/* As `push %rbp; mov %rsp, %rbp` leaves a frame. */
static const struct recipe frame_pointer_recipes[] = {
	{ .number = REG_BP, .offset = -16 },
	{ .number = REG_IP, .offset = -8 },
};

const struct rule x86_64_frame_pointer_rule = {
	.cfa_register = REG_BP,
	.cfa_offset = 16,
	.recipe_count = ARRAY_LEN(frame_pointer_recipes),
	.recipes = frame_pointer_recipes,
};

static const struct recipe plt_recipe = { .number = REG_IP, .offset = -8 };

const struct rule x86_64_plt_rule = {
	.cfa_register = REG_SP,
	.cfa_offset = 8,
	.recipe_count = 1,
	.recipes = &plt_recipe,
};

int x86_64_register_of_bit(unsigned bit)
{
	/* In the order of <asm/perf_regs.h>, where the flags and segment registers follow ip. */
	static const int numbers[] = { 0,  3,  2,  1,  4, 5, 6,	 7,  16, -1, -1, -1,
				       -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };

	return bit < ARRAY_LEN(numbers) ? numbers[bit] : -1;
}
