/* cfi.h - a binary's call frame information, from .eh_frame or else .debug_frame. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/binary.h"

/*
 * Calls @visit with the x86-64 rules at @address, and says whether there were any. The rules and
 * their expressions are borrowed for the call. Any thread may call this.
 */
bool cfi_visit(struct binary *binary, uint64_t address,
	       void (*visit)(Dwarf_Frame *rules, void *context), void *context);

/* Whether @address is in a PLT, for which lld and mold write no rules. Any thread may call this. */
bool cfi_is_in_plt(struct binary *binary, uint64_t address);

/* go_frame_size() at @address, for a stripped Go program has no rules. Any thread may call this. */
bool cfi_go_frame_size(struct binary *binary, uint64_t address, uint32_t *size);
