/* reason.h - what a blocked thread waits for, told from its system call and its descriptors. */
#pragma once

#include "collect/wait/proc_thread.h"
#include "collect/wait/target.h"

/* A thread's last answer for an epoll set, which is costly to list. Zeroed is none. */
struct epoll_memo {
	uint64_t fd, sp;
	int64_t expires_ns;
	const char *reason;
};

/* One of the markers in stream/wait_reason.h, for the thread target->tid. */
const char *reason_of_call(const struct target *target, const struct blocked_call *call,
			   struct epoll_memo *memo);
