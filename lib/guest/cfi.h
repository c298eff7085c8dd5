/* cfi.h - how to step from a frame to its caller, from the .eh_frame of this process's code. */
#pragma once

#include "guest/guest.h"

enum step {
	STEP_FROM_SP,	/* the frame's address (CFA) is rsp + cfa_offset */
	STEP_FROM_BP,	/* or rbp + cfa_offset */
	STEP_REALIGNED, /* or is stored there, and the caller's rbp is stored at rbp */
	STEP_OUTERMOST, /* there is no caller */
	STEP_UNKNOWN,	/* the code has no unwind tables */
	STEP_COMPLEX,	/* it takes a full unwinder: a signal frame, say, or another processor */
};

/* The return address is just below the CFA, and the caller's rsp is the CFA. */
struct rule {
	int32_t cfa_offset;
	int16_t bp_offset; /* from the CFA to the caller's rbp, or 0 if that is still in rbp */
	uint16_t step;
};

/* The rule for the frame that will go on at @return_address. */
struct rule cfi_rule(uintptr_t return_address);
