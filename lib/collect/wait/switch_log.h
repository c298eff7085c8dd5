/*
 * switch_log.h - the kernel's log of when some threads left a CPU and came back.
 *
 * Any user who may sample a thread may have its PERF_RECORD_SWITCH records, which carry a time and
 * no stack. There is one ring buffer for each CPU, and the events are inherited, so the log covers
 * every thread and process that the followed ones start.
 *
 * A privileged user may also have the registers at each switch. They are the only way to the stack
 * of a thread that was preempted.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/mem.h"
#include "base/slice.h"
#include "collect/wait/registers_x86_64.h"

enum change_kind {
	CHANGE_RAN,
	CHANGE_BLOCKED,
	CHANGE_PREEMPTED,
	CHANGE_REGISTERS, /* just before one of the two above */
	CHANGE_BORN,
	CHANGE_ENDED,
	CHANGE_RENAMED,
	CHANGE_EXECUTED, /* it has a new name too */
	CHANGE_MAPPED,	 /* its process has new code */
	CHANGE_LOST,	 /* a ring was full: nothing is known from then until now */
};

struct change {
	enum change_kind kind;
	pid_t pid, tid;
	int64_t time_ns;
	union {
		pid_t parent_tid;
		struct slice name; /* borrowed until the next change */
		struct user_registers registers;
	};
};

struct switch_log;

/* A log of no thread yet. */
struct switch_log *switch_log_new(void);
void switch_log_free(struct switch_log *log);
DEFINE_AUTO(switch_log)

/* Adds @tid and all that it starts from now on. On failure errno says why. */
bool switch_log_follow(struct switch_log *log, pid_t tid);

/* Turns CHANGE_REGISTERS on or off, if this user may have them. They start on. */
void switch_log_want_registers(struct switch_log *log, bool wanted);

/* How long the rings hold out against threads that do nothing but switch. */
int64_t switch_log_patience_ns(const struct switch_log *log);

/* Starts a batch of the changes up to @now_ns, which must have been read from the clock already. */
void switch_log_begin(struct switch_log *log, int64_t now_ns);

/* The batch's changes, in the order of time. */
bool switch_log_next(struct switch_log *log, struct change *change);
