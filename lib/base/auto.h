/* auto.h - release at scope exit. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

/* Put beside NAME_free(), which accepts NULL, to allow `AUTO(NAME) *x = NAME_new();`. */
#define DEFINE_AUTO(name)                                   \
	static inline void name##_freep(struct name **held) \
	{                                                   \
		name##_free(*held);                         \
	}

#define AUTO(name) __attribute__((cleanup(name##_freep))) struct name

/* For a value with a NAME_fini(): `SCOPED(buf) line = { 0 };`. */
#define SCOPED(name) __attribute__((cleanup(name##_fini))) struct name

/* For what malloc() returned: `AUTO_FREE char *path = xasprintf(...);`. */
#define AUTO_FREE __attribute__((cleanup(auto_free)))

/* For a descriptor, or -1: `AUTO_CLOSE int fd = open(...);`. */
#define AUTO_CLOSE __attribute__((cleanup(auto_close)))

/* Hands on what an AUTO pointer holds: `return TAKE(tab);`. */
#define TAKE(pointer)                                   \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

static inline void auto_free(void *held)
{
	free(*(void **)held);
}

static inline void auto_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
