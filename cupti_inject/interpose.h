/*
 * interpose.h - puts functions of ours in the place of a loaded library's, as LD_PRELOAD would
 * have.
 *
 * CUDA loads this library long after PyTorch and CUPTI, too late to come first in the loader's
 * search. So the calls are redirected where the loader has left them: in each module's global
 * offset table. The library's own symbol is changed as well, which covers dlsym() and later
 * modules.
 */
#pragma once

#include "guest/guest.h"

struct hook {
	const char *name;
	void *replacement;
	void **original; /* set before any call is redirected; may be NULL */
	size_t slots;	 /* set to how many entries of offset tables were changed */
};

/* @library is from dlopen(). A function that it lacks is left out. It takes the loader's lock. */
void interpose(void *library, struct hook *hooks, size_t count);

/* The same for a global function, but only in the loaded modules whose path has @caller in it. */
void interpose_for(const char *caller, struct hook *hook);

/* Likewise, in the module that holds @address. */
void interpose_at(const void *address, struct hook *hook);
