/*
 * task_log.h - the names and CPU times of processes that end too soon to be seen in /proc.
 *
 * A counter of CPU time with inherit_stat makes the kernel log each thread's total as it exits. A
 * second event logs forks and names. Neither takes a sample or needs privilege.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/slice.h"

struct task_event {
	enum { TASK_FORKED, TASK_NAMED, TASK_THREAD_ENDED } kind;
	pid_t pid;
	pid_t parent;	   /* FORKED */
	struct slice comm; /* NAMED; borrowed until the next event */
	int64_t time_ns;   /* NAMED */
	int64_t cpu_ns;	   /* THREAD_ENDED: on one CPU */
};

struct task_log;

struct task_log *task_log_new(void);
void task_log_free(struct task_log *log);

/* Logs all that the thread @tid starts from now on, unless the kernel refuses. */
void task_log_follow(struct task_log *log, pid_t tid);

/* Readable when a buffer is half full. */
int task_log_fd(const struct task_log *log);

/* Events of different CPUs come in no set order. What does not fit in a buffer is left out. */
bool task_log_next(struct task_log *log, struct task_event *event);
