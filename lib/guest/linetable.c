/* The formats are in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
#include "guest/linetable.h"

enum location_code {
	LOCATION_ONE_LINE = 10, /* to 12: the line moves by the code less this */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

#define NO_LINE_DELTA (-128)
#define ENTRY_START 0x80

/* Pairs of steps, in bytes and lines, each leading to the start of a line. */
static int64_t find_3_9(struct linetable table, uint32_t offset)
{
	int64_t line = table.first_line;
	uint64_t start = 0;

	for (size_t at = 0; at + 1 < table.size; at += 2) {
		start += table.bytes[at];
		if (start > offset)
			break;
		line += (int8_t)table.bytes[at + 1];
	}
	return line;
}

/* Pairs of a range's length and the step to its line. */
static int64_t find_3_10(struct linetable table, uint32_t offset)
{
	int64_t line = table.first_line;
	uint64_t end = 0;

	for (size_t at = 0; at + 1 < table.size; at += 2) {
		int8_t delta = (int8_t)table.bytes[at + 1];

		end += table.bytes[at];
		if (delta != NO_LINE_DELTA)
			line += delta;
		if (end > offset)
			return delta == NO_LINE_DELTA ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, low bits first, with the sign in the lowest. */
static int64_t read_signed_varint(struct linetable table, size_t at)
{
	int64_t value = 0;

	for (unsigned shift = 0; at < table.size && shift < 36; shift += 6) {
		value |= (int64_t)(table.bytes[at] & 0x3f) << shift;
		if (!(table.bytes[at++] & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Entries of several bytes, of which only the first has its top bit set. */
static int64_t find_3_11(struct linetable table, uint32_t offset)
{
	int64_t line = table.first_line;
	uint64_t end = 0;

	for (size_t at = 0; at < table.size; at++) {
		unsigned first = table.bytes[at], code = first >> 3 & 15;

		if (!(first & ENTRY_START))
			continue;
		if (code == LOCATION_NO_COLUMNS || code == LOCATION_LONG)
			line += read_signed_varint(table, at + 1);
		else if (code >= LOCATION_ONE_LINE && code != LOCATION_NONE)
			line += code - LOCATION_ONE_LINE;
		end += ((first & 7) + 1) * sizeof(uint16_t);
		if (end > offset)
			return code == LOCATION_NONE ? 0 : line;
	}
	return 0;
}

uint32_t linetable_find(struct linetable table, int minor, uint32_t offset)
{
	int64_t line = minor == 9    ? find_3_9(table, offset)
		       : minor == 10 ? find_3_10(table, offset)
				     : find_3_11(table, offset);

	return line > 0 ? (uint32_t)line : 0;
}
