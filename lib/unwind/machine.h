/* machine.h - one frame's registers, and the stack bytes that were saved with a sample. */
#pragma once

#include <elfutils/libdw.h>

#include "base/slice.h"
#include "unwind/x86_64.h"

struct machine {
	uint64_t registers[REG_COUNT];
	uint32_t known; /* a bit for each register */
	uint64_t stack_start;
	struct slice stack;
};

static inline bool machine_get(const struct machine *machine, uint64_t number, uint64_t *value)
{
	if (number >= REG_COUNT || !(machine->known >> number & 1))
		return false;
	*value = machine->registers[number];
	return true;
}

static inline void machine_set(struct machine *machine, unsigned number, uint64_t value)
{
	machine->registers[number] = value;
	machine->known |= 1u << number;
}

static inline bool machine_load(const struct machine *machine, uint64_t address, uint64_t *value)
{
	uint64_t at = address - machine->stack_start;

	if (at >= machine->stack.len || machine->stack.len - at < sizeof(*value))
		return false;
	memcpy(value, machine->stack.ptr + at, sizeof(*value));
	return true;
}

struct expression {
	const Dwarf_Op *ops;
	size_t len;
};

/* Runs a DWARF expression. Fails if it needs what was not saved, or is malformed. */
bool machine_evaluate(const struct machine *machine, struct expression expression, uint64_t cfa,
		      uint64_t *result);
