/* modules.h - the program and the libraries that are loaded in this process. */
#pragma once

#include <limits.h>

#include "guest/guest.h"

struct module {
	uintptr_t start, end;
	uintptr_t bias;	  /* an address here, less the same address in the file */
	const char *name; /* the loader's, which may be relative or empty */
	const uint8_t *build_id;
	size_t build_id_size;
};

/* How many modules have ever been unloaded. */
uint64_t modules_unloads(void);

/* The module that holds @address. What it points to lasts while the module is loaded. */
bool modules_find(uintptr_t address, struct module *module);

/* Copies to @name the loader's name for the first module whose name contains @part. */
bool modules_find_name(const char *part, char name[PATH_MAX]);

void module_path(const struct module *module, char path[PATH_MAX]);

static inline bool module_holds(const struct module *module, uintptr_t address)
{
	return address >= module->start && address < module->end;
}
