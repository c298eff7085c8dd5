/* linetable.h - from a position in CPython bytecode to its source line. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct linetable {
	const uint8_t *bytes;
	size_t size;
	int first_line;
};

/* The line of the instruction at byte @offset in Python 3.@minor, or 0 if it has none. */
uint32_t linetable_find(struct linetable table, int minor, uint32_t offset);
