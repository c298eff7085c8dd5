/* tasks.h - the threads and processes of a recording, as they are at the time being read. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "import/perfdata/decode.h"
#include "import/perfdata/space.h"

struct process {
	uint32_t pid;
	uint32_t thread_count;
	/* Processes with the same number have the same mappings. It is never 0. */
	uint32_t layout;
	struct space space;
	/* Until execve() returns, the user's part of a stack is still that of the old program. */
	struct space before_exec;
};

struct thread {
	uint32_t tid;
	bool has_exited;
	bool has_comm; /* without one, @comm is ":TID", as perf has it */
	struct buf comm;
	struct process *process;
};

/* A thread is still sampled for a moment after its exit record, so the latest ones are kept. */
#define TASKS_EXITED_KEPT 1024

/* Zeroed is empty. */
struct tasks {
	struct map threads, processes; /* from an id to a pointer, which may be NULL */
	uint32_t layouts;
	uint32_t exited[TASKS_EXITED_KEPT];
	uint64_t exit_count;
	bool keeps_exited; /* all of them */
};

void tasks_fini(struct tasks *tasks);

/* The thread of @rec, which is made if it is new. It is borrowed until the next fork or exit. */
struct thread *tasks_thread(struct tasks *tasks, const struct perf_record *rec);

bool tasks_has_thread(const struct tasks *tasks, uint32_t pid, uint32_t tid);

/* Each applies a record of its type. */
void tasks_fork(struct tasks *tasks, const struct perf_record *rec);
void tasks_comm(struct tasks *tasks, const struct perf_record *rec);
void tasks_exit(struct tasks *tasks, const struct perf_record *rec);
void tasks_map(struct tasks *tasks, const struct perf_record *rec, struct mapping mapping);

/* @process was seen running its own code. */
void tasks_enter_user_mode(struct tasks *tasks, struct process *process);

/* The mapping that covers @ip, or NULL. */
const struct mapping *process_find(const struct process *process, uint64_t ip);
