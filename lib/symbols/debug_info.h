/*
 * debug_info.h - inlined calls and source lines, from DWARF.
 *
 * Units and functions are indexed when an address first falls in them. It is for one thread at a
 * time.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

struct debug_info;

/* Borrows @file. Returns NULL if its DWARF cannot be read. */
struct debug_info *debug_info_new(struct elf_file *file);
void debug_info_free(struct debug_info *info);

/*
 * dwz moves what several binaries have in common to one file. This gives that file's path, perhaps
 * relative, and its build id; or NULL. Find it, and pass it on before any lookup.
 */
const char *debug_info_shared_path(const struct debug_info *info, struct build_id *id);
bool debug_info_set_shared(struct debug_info *info, struct elf_file *shared);

/* The strings are borrowed until debug_info_free(). Each field may be 0. */
struct source_frame {
	const char *name; /* mangled */
	const char *file;
	uint32_t line;
};

/* What runs at @vaddr: the function, then what was inlined into it. At least 1, at most @max. */
size_t debug_info_find(struct debug_info *info, uint64_t vaddr, struct source_frame *frames,
		       size_t max);
