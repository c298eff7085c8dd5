/*
 * switches.h - when one thread came onto a CPU and left it, from the kernel's own records.
 *
 * It needs no more rights than sampling that thread does, and holds no descriptor.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/mem.h"

enum switch_kind {
	SWITCH_SLEPT, /* it left to wait for something. It may since have been woken */
	SWITCH_PREEMPTED,
	SWITCH_RAN,
};

struct thread_switch {
	int64_t time_ns;
	int cpu; /* or -1 */
	enum switch_kind kind;
};

struct switches {
	pid_t tid;
	struct perf_event_mmap_page *ring;
	struct thread_switch *items; /* in order of time; the first is the state to start from */
	size_t len;
	size_t cap;
};

bool switches_init(struct switches *switches, pid_t tid);
void switches_fini(struct switches *switches);

/*
 * Adds the new ones, and forgets all but the last of those before @oldest_ns. A thread that
 * switched too often for them to be kept is taken to have run.
 */
void switches_update(struct switches *switches, int64_t oldest_ns);

/* The last one at or before @time_ns, or else the first. Borrowed until the next update. */
const struct thread_switch *switches_at(const struct switches *switches, int64_t time_ns);

/* The one after @last, or NULL if there is none by @time_ns. */
const struct thread_switch *switches_next(const struct switches *switches,
					  const struct thread_switch *last, int64_t time_ns);
