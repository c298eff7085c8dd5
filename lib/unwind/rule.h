/* rule.h - how to get from a frame's registers to its caller's. */
#pragma once

#include "base/arena.h"
#include "symbols/binary.h"
#include "unwind/machine.h"

/* Where the caller's value of one register is. */
struct recipe {
	uint8_t number;
	bool is_value;	/* and not the address of the value */
	int32_t offset; /* from the CFA, if there is no expression */
	struct expression expression;
};

struct rule {
	/* The CFA is the caller's stack pointer: an expression, or a register plus an offset. */
	struct expression cfa;
	uint8_t cfa_register;
	int32_t cfa_offset;
	bool is_signal; /* the caller was interrupted, and made no call */
	size_t recipe_count;
	const struct recipe *recipes; /* none for REG_IP in the outermost frame */
};

/* The rule at @address, kept in @arena. Where @binary has none, it follows the frame pointer. */
const struct rule *rule_find(struct binary *binary, uint64_t address, struct arena *arena);

/* The same for a @row of call frame information that the caller looked up. It may be NULL. */
const struct rule *rule_from_row(Dwarf_Frame *row, struct arena *arena);

/* The same for a function that has @size bytes on the stack below its return address. */
const struct rule *rule_of_frame_size(uint32_t size, struct arena *arena);

/* Turns @machine into its caller. Fails if there is none, or it was not saved. */
bool rule_apply(const struct rule *rule, struct machine *machine);

/* Whether it says that the function has no caller, as those in which threads begin do. */
bool rule_is_outermost(const struct rule *rule);
