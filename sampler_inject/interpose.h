/* interpose.h - standing between the program and a function of glibc's. */
#pragma once

#include <dlfcn.h>

/*
 * Declares NEXT(name), the definition that this library's hides. It is found by a constructor, so
 * that a signal handler never calls dlsym(), or by a call that comes even before that.
 */
#define INTERPOSES(name)                                                                   \
	static __typeof__(name) *next_##name;                                              \
	__attribute__((constructor(101))) static void find_next_##name(void)               \
	{                                                                                  \
		__atomic_store_n(&next_##name, dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED); \
	}

#define NEXT(name) (next_##name ?: (find_next_##name(), next_##name))
