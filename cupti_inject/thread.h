/* thread.h - what is kept for each thread that launches work or opens a range. */
#pragma once

#include "cupti_inject/ranges.h"
#include "guest/cpython.h"
#include "guest/trace.h"

struct thread {
	uint32_t tid;
	uint32_t announced_epoch;
	uint64_t next_name_check_ns;
	char comm[16];
	struct trace native;
	struct python_stack python;
	struct range_list pushed;
};

/* The caller's, which lasts until it exits. NULL if there is no memory for it. */
struct thread *thread_current(void);

/* Adds a RAW_THREAD if the file lacks the thread's name. Needs the journal's lock. */
void thread_announce(struct thread *thread, uint64_t time_ns);
