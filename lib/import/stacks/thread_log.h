/*
 * thread_log.h - when each thread of one process used the CPU, from perfrec's journal.
 *
 * py-spy and rbspy know a thread by its pthread_t where perf has its tid, and py-spy's trace does
 * not say when a thread sleeps. Neither says whether it had a CPU. Zeroed is empty.
 */
#pragma once

#include "base/map.h"
#include "import/stacks/looks.h"
#include "stream/record.h"

struct cpu_burst {
	int64_t start_ns, end_ns;
	int64_t cpu_ns;
	int64_t before_ns; /* the CPU time of the earlier ones */
};

struct view_change {
	int64_t look_end_ns;
	enum view view;
};

struct logged_thread {
	int64_t tid;
	name_id comm;
	uint64_t anchor;
	int64_t born_by_ns, alive_until_ns; /* when it surely had that anchor */
	VEC(struct cpu_burst) bursts;	    /* in order of time */
	VEC(struct view_change) views;	    /* likewise */
};

struct thread_log {
	VEC(struct logged_thread) threads; /* in the order in which they were first seen */
	struct map by_tid;		   /* to index + 1 */
	struct look_list looks;
	VEC(int64_t) failures_ns;
};

void thread_log_fini(struct thread_log *log);

void thread_log_set_anchor(struct thread_log *log, int64_t tid, uint64_t anchor);
void thread_log_set_end(struct thread_log *log, int64_t tid, int64_t last_alive_ns);

/* @sample says how much CPU time its thread had used since the one before. */
void thread_log_add_cpu(struct thread_log *log, const struct sample *sample);

/* Each takes a sample of the journal's. One that is out of order is ignored. */
void thread_log_add_look(struct thread_log *log, const struct sample *sample);
void thread_log_add_view(struct thread_log *log, const struct sample *sample, enum view view);

/* Call it once all is added. It marks the looks at @failures_ns, and returns how many there are. */
size_t thread_log_mark_failures(struct thread_log *log);

/*
 * The thread that had this @pthread at these times, or else this @tid, or NULL. @log may be NULL.
 * Borrowed until the log next changes.
 */
const struct logged_thread *thread_log_find(const struct thread_log *log, uint64_t pthread,
					    int64_t tid, int64_t start_ns, int64_t end_ns);

/* The index of the first burst that ends after @time_ns. */
size_t logged_thread_seek(const struct logged_thread *thread, int64_t time_ns);

/* Whether it used CPU time between the two polls around @time_ns. */
bool logged_thread_was_busy(const struct logged_thread *thread, int64_t time_ns);

/* The CPU time that it had used by @time_ns. */
int64_t logged_thread_cpu_ns(const struct logged_thread *thread, int64_t time_ns);

enum view logged_thread_view(const struct logged_thread *thread, const struct look *look);
