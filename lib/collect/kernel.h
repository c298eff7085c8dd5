/* kernel.h - what this kernel lets this user sample, found out by asking it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"

/* In place of a pid: every process. */
#define KERNEL_ALL_CPUS (-1)

/* In place of a CPU: wherever the thread runs. */
#define KERNEL_ANY_CPU (-1)

enum kernel_feature {
	KERNEL_USER_SAMPLES, /* the least that recording needs */
	KERNEL_KERNEL_SAMPLES,
	KERNEL_CYCLES,
	KERNEL_BUILD_ID_MMAP, /* from 5.12 */
};

/* Whether such an event opens on @pid, where 0 is this process. If not, errno says why. */
bool kernel_allows(enum kernel_feature feature, pid_t pid);

/* Appends why KERNEL_USER_SAMPLES of @pid failed with @failure, and what to change. */
void kernel_explain_refusal(pid_t pid, int failure, struct buf *to);

/* Appends why KERNEL_KERNEL_SAMPLES is refused, and what to change. */
void kernel_explain_user_only(struct buf *to);

/* The number in /proc/sys/kernel/@name, or @otherwise. */
int64_t kernel_setting(const char *name, int64_t otherwise);

uint64_t kernel_max_rate_hz(void);

/*
 * The largest power of two of pages, up to @wanted, that perf may lock for each CPU. With
 * @is_shared it leaves most of the user's allowance to other perfs.
 */
unsigned kernel_ring_pages(unsigned wanted, bool is_shared);

/* perf_event_open(), with a descriptor that is closed on exec. */
struct perf_event_attr;
int kernel_open_event(struct perf_event_attr *attr, pid_t pid, int cpu);
