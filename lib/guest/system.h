/*
 * system.h - system calls that are safe in a signal handler, whatever else is loaded.
 *
 * glibc's open(), read() and close() act on a request to cancel the thread. Allocators, MPI
 * libraries, fakeroot and faketime replace its other functions with ones that lock or that lie.
 */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest/guest.h"

/* A file that it creates is private. */
static inline int system_open(const char *path, int flags)
{
	return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

static inline ssize_t system_read(int fd, void *to, size_t size)
{
	return syscall(SYS_read, fd, to, size);
}

static inline void system_close(int fd)
{
	syscall(SYS_close, fd);
}

/* Returns NULL on failure. */
static inline void *system_map(size_t size, int protection, int flags, int fd)
{
	long address = syscall(SYS_mmap, NULL, size, protection, flags, fd, (off_t)0);

	return address == -1 ? NULL : (void *)address;
}

/* Zeroed memory that costs nothing until it is touched, or NULL. */
static inline void *system_allocate(size_t size)
{
	return system_map(size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
}

static inline void system_advise(void *start, size_t size, int advice)
{
	syscall(SYS_madvise, start, size, advice);
}

static inline void system_unmap(void *start, size_t size)
{
	syscall(SYS_munmap, start, size);
}

static inline uint64_t system_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	syscall(SYS_clock_gettime, clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}
