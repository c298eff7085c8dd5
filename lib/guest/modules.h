/*
 * modules.h - the program and the libraries that are loaded in this process.
 *
 * dl_iterate_phdr() takes the dynamic loader's lock, whose holder may be waiting for the GIL or be
 * the very thread that a signal stopped. So only modules_find_name() calls it. The rest takes no
 * lock and is async-signal-safe.
 */
#pragma once

#include <limits.h>

#include "guest/guest.h"

struct module {
	uintptr_t start, end;
	uintptr_t bias;	  /* an address here, less the same address in the file */
	const char *name; /* the loader's, which may be relative or empty */
	const uint8_t *build_id;
	size_t build_id_size;
	const uint8_t *unwind_index; /* .eh_frame_hdr, or NULL */
};

/* The module that holds @address. What it points to lasts while the module is loaded. */
bool modules_find(uintptr_t address, struct module *module);

/* Whether the module at @address is still @module, whose module_stamp() was @stamp. */
bool modules_still_have(uintptr_t address, const struct module *module, uint64_t stamp);

/* Tells @module from another that takes its place. */
uint64_t module_stamp(const struct module *module);

/* The file's path as the kernel has it, which is also perf's name for it. */
void module_path(const struct module *module, char path[PATH_MAX]);

/* Copies to @name the loader's name for the first module whose name contains @part. */
bool modules_find_name(const char *part, char name[PATH_MAX]);

static inline bool module_holds(const struct module *module, uintptr_t address)
{
	return address >= module->start && address < module->end;
}
