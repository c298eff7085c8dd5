/*
 * threads.h - the recorded threads, and the wait that each is in.
 *
 * A tracker (by_switches.c or by_polling.c) says when waits begin and end, and has snapshots
 * taken. This turns that into samples.
 */
#pragma once

#include "collect/wait/ledger.h"
#include "collect/wait/snapshot.h"

struct process {
	struct target target;
	size_t thread_count;
	uint64_t denied_ns; /* of waits whose stacks this user may not read */
};

enum thread_state { THREAD_RUNNING, THREAD_BLOCKED, THREAD_PREEMPTED, THREAD_ENDED };

struct thread {
	struct process *process;
	struct proc_thread proc;
	struct snapshot_hints hints;
	struct ledger ledger;
	int64_t born_ns; /* or first seen */
	bool is_ours;	 /* it is perfpipe's own, and is left out */

	enum thread_state state;
	int64_t since_ns;	  /* in this state */
	int64_t reported_ns;	  /* how much of the wait has been emitted in pieces */
	struct snapshot snapshot; /* of this wait; without a stack until one is taken */
	uint64_t gap_ns;	  /* before the round that took it */

	/* The trackers' own. */
	struct scheduler_times times; /* as last read */
	struct {
		struct user_registers registers; /* of this wait, or zeroed */
		bool is_queued;			 /* for a snapshot */
		struct wait ended;		 /* seen, and to be split into blocked and queued */
		bool was_woken;			 /* before the snapshot of that */
		uint64_t blocked_ns, preempted_ns; /* since its snapshot */

		/* Its CPU time by the log: now, and when @times were read. */
		int64_t running_ns, running_at_read_ns;
		bool is_running_known; /* the log has been set by the scheduler's figure */
	} log;
	struct {
		int64_t read_ns, next_ns, refresh_ns;
		int64_t owed_ns; /* up to then, and not yet known to have been waiting */
		bool is_stale;	 /* it has run since its name and mappings were read */
	} poll;
};

struct threads {
	struct snapshotter taker;
	struct ledger_output out;
	VEC(struct thread *) list;
	struct map by_tid, by_pid;

	int64_t period_ns; /* the mean gap between rounds just now */
	uint64_t gap_ns;   /* before this round */
	int64_t active_ns; /* when a thread last blocked */

	/* Since the observer last took them: the time spent running or preempted, and the switches.
	 */
	int64_t demand_ns, switches;

	struct buf notes; /* for the user, one a line */
	unsigned hidden_count;
};

/* Borrows @sink. */
void threads_init(struct threads *threads, struct sink *sink);
void threads_fini(struct threads *threads);

/* The thread @tid, unless it has ended; or NULL. Borrowed until threads_sweep(). */
struct thread *threads_find(const struct threads *threads, pid_t tid);
struct process *threads_find_process(const struct threads *threads, pid_t pid);

/* A running thread. With no @comm it is read from /proc. */
struct thread *threads_add(struct threads *threads, pid_t pid, pid_t tid, name_id comm,
			   int64_t now_ns);

void thread_rename(struct threads *threads, struct thread *thread, struct slice name);

/* It has called exec(), so all that is known of its memory is void. */
void thread_forget_program(struct thread *thread);

void thread_begin_wait(struct thread *thread, enum thread_state state, int64_t time_ns);

/* The thread runs again. Give the result to thread_add_wait(). */
struct wait thread_end_wait(struct threads *threads, struct thread *thread, int64_t time_ns);
void thread_add_wait(struct threads *threads, struct thread *thread, const struct wait *wait);

/* Ends its wait too, if it is in one. */
void thread_end(struct threads *threads, struct thread *thread, int64_t time_ns);

/* Tells the user that process @pid is hidden from them, and in what way. */
void threads_note_hidden(struct threads *threads, pid_t pid, const char *what);

/* Emits what has been held for long, and frees the threads that have ended. */
void threads_sweep(struct threads *threads, int64_t now_ns);
