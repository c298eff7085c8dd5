/* switch_ring.h - the buffer in which the kernel logs context switches. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum switch_kind {
	SWITCH_SLEPT, /* it left to wait for something. It may since have been woken */
	SWITCH_PREEMPTED,
	SWITCH_RAN,
	SWITCH_TOO_MANY, /* the ring was full, so what it did next is not known */
};

struct thread_switch {
	int64_t time_ns;
	pid_t tid;
	int cpu;
	enum switch_kind kind;
};

struct switch_ring {
	struct perf_event_mmap_page *page;
	size_t mapped_bytes;
	uint64_t batch_end;
	bool is_full;
};

/* @fd is from kernel_open_switch_log(), and may then be closed. A switch takes 32 of the @bytes. */
bool switch_ring_init(struct switch_ring *ring, int fd, size_t bytes);
void switch_ring_fini(struct switch_ring *ring);

/* Starts a batch of the switches that are there now. */
void switch_ring_begin(struct switch_ring *ring);
bool switch_ring_next(struct switch_ring *ring, struct thread_switch *to);
