/* proc_thread.h - what /proc says about one thread, read often and cheaply. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"

/* Set the ids, and zero the rest. The files of a thread that is read often are kept open. */
struct proc_thread {
	pid_t pid, tid;
	unsigned reads;
	int syscall_fd, schedstat_fd; /* or 0 */
};

void proc_thread_fini(struct proc_thread *thread);

#define NO_SYSCALL (-1)

struct blocked_call {
	int64_t number; /* NO_SYSCALL in a page fault */
	uint64_t arguments[6];
	uint64_t sp, ip;
};

enum call_answer { CALL_BLOCKED, CALL_RUNNABLE, CALL_DENIED, CALL_GONE };

enum call_answer proc_thread_call(struct proc_thread *thread, struct blocked_call *call);

struct scheduler_times {
	uint64_t running_ns; /* up to its last switch or the last timer tick */
	uint64_t queued_ns;  /* runnable and waiting for a CPU, up to when it last got one */
	uint64_t arrivals;   /* on a CPU */
};

bool proc_thread_times(struct proc_thread *thread, struct scheduler_times *times);

struct thread_status {
	char name[16];
	char state; /* as ps shows it */
	pid_t parent, group, session;
	bool is_exiting;
};

bool proc_thread_status(pid_t tid, struct thread_status *status);
