/*
 * cfi.h - how to step from a frame to its caller, from the .eh_frame of this process's code.
 *
 * Call frame information is a table with a row for each instruction. A row says how to compute the
 * frame's address (CFA), and where the caller's registers are. The file holds, for each function,
 * a program that builds its rows, and .eh_frame_hdr is a sorted index of those programs.
 */
#pragma once

#include "guest/guard.h"
#include "guest/x86_64.h"

enum place {
	PLACE_UNCHANGED,
	PLACE_UNDEFINED,
	PLACE_AT_OFFSET, /* from the CFA */
	PLACE_IS_OFFSET,
	PLACE_IN_REGISTER,
	PLACE_AT_EXPRESSION,
	PLACE_IS_EXPRESSION,
};

struct cfi_column {
	enum place place;
	union {
		int64_t number;		   /* an offset or a register */
		const uint8_t *expression; /* its length, then its operations */
	};
};

struct cfi_row {
	const uint8_t *cfa_expression; /* or NULL for the next two */
	uint64_t cfa_register;
	int64_t cfa_offset;
	struct cfi_column columns[REGISTER_COUNT];
	bool is_signal_frame; /* its caller was stopped, and made no call */
};

/* The row of the instruction that holds @address. @index is its module's .eh_frame_hdr. */
bool cfi_find_row(const uint8_t *index, uintptr_t address, struct cfi_row *row);

/* Turns a frame's @registers into its caller's. False if the CFA or the caller cannot be had. */
bool cfi_step(const struct cfi_row *row, struct registers *registers, struct guard *guard);

/* Whether @expression is register @base plus @offset, dereferenced if @is_loaded. */
bool cfi_is_offset(const uint8_t *expression, unsigned base, bool is_loaded, int64_t *offset);
