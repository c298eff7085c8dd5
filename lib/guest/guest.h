/*
 * guest.h - what all code that runs inside a profiled program shares.
 *
 * That code is a guest in someone else's process. It never exits, aborts, writes to stdout, takes
 * the GIL or displaces a handler of the program's. Its tables have a fixed size, so its memory has
 * a bound and costs nothing until it is touched.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIB ((size_t)1 << 20)
#define NS_PER_SECOND 1000000000

/* The first statement of each function that the application's threads call. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int kept_errno = errno

static inline void restore_errno(const int *kept)
{
	errno = *kept;
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline size_t round_up_8(size_t size)
{
	return (size + 7) & ~(size_t)7;
}
