/*
 * thread_log.h - when each thread of one process used the CPU, from perfrec's journal.
 *
 * py-spy and rbspy know a thread by its pthread_t where perf has its tid, and py-spy's trace does
 * not say when a thread sleeps. Zeroed is empty.
 */
#pragma once

#include "base/map.h"
#include "stream/record.h"

/* The time between two polls, in which a thread ran. */
struct cpu_burst {
	int64_t start_ns, end_ns;
	int64_t cpu_ns;
	bool is_awake; /* it did not sleep, though it may have waited for a CPU */
};

struct logged_thread {
	int64_t tid;
	name_id comm;
	uint64_t anchor;
	int64_t born_by_ns, alive_until_ns; /* when it surely had that anchor */
	VEC(struct cpu_burst) bursts;	    /* in order of time */
};

struct thread_log {
	VEC(struct logged_thread) threads; /* in the order in which they were first seen */
	struct map by_tid;		   /* to index + 1 */
};

void thread_log_fini(struct thread_log *log);

void thread_log_set_anchor(struct thread_log *log, int64_t tid, uint64_t anchor);
void thread_log_set_end(struct thread_log *log, int64_t tid, int64_t last_alive_ns);

/* @sample says how much CPU time its thread had used since the one before. */
void thread_log_add_cpu(struct thread_log *log, const struct sample *sample, bool is_awake);

/*
 * The thread that had this @pthread at these times, or else this @tid, or NULL. @log may be NULL.
 * Borrowed until the log next changes.
 */
const struct logged_thread *thread_log_find(const struct thread_log *log, uint64_t pthread,
					    int64_t tid, int64_t start_ns, int64_t end_ns);

/* The index of the first burst that ends after @time_ns. */
size_t logged_thread_seek(const struct logged_thread *thread, int64_t time_ns);

/* The burst that @time_ns is in, or NULL if the thread used no CPU time then. */
const struct cpu_burst *logged_thread_burst(const struct logged_thread *thread, int64_t time_ns);
