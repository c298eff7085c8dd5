/*
 * Where perf events are refused, each round reads the scheduler's totals for every thread. If they
 * have not moved, its wait goes on. Otherwise, once the thread is found blocked again, the time
 * since it was last found so, less what it spent running or runnable, is what it waited. The waits
 * at the two ends of that interval get up to half a gap each, and the rest is unseen time for the
 * ledger to share out.
 *
 * A thread that has been still for long is read less often. New threads and processes are found
 * from the last pid that the kernel handed out.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "collect/wait/tracker.h"

#define READS_PER_AGE 64
#define LONGEST_READ_GAP_NS (500 * NS_PER_MS)

/* Nothing says when a process maps code or changes its name. */
#define REFRESH_GAP_NS (50 * NS_PER_MS)

/* A running thread's total is brought up to date at each tick of the scheduler. */
#define LONGEST_TICK_NS (10 * NS_PER_MS)

#define MOST_NEW_PIDS 4096 /* that one round looks at */

struct by_polling {
	struct tracker base;
	struct threads *threads;
	bool follows_command;
	struct thread_status own;
	int loadavg_fd;
	pid_t last_pid;
	bool may_have_missed; /* the owner of that pid */
	int64_t searched_ns;
};

/* /proc/loadavg ends with it. */
static pid_t read_last_pid(int loadavg_fd)
{
	char line[128];
	ssize_t got = pread(loadavg_fd, line, sizeof(line), 0);
	struct slice text = { line, got > 0 ? (size_t)got - 1 : 0 };
	const char *space = slice_find_last(text, ' ');
	pid_t pid = 0;

	if (space)
		pid_parse(slice_between(space + 1, slice_end(text)), &pid);
	return pid;
}

/* perfrec's children are the runs, their orphans, and its own helpers, which have a group each. */
static bool is_from_command(const struct by_polling *self, pid_t pid,
			    const struct thread_status *status)
{
	return self->follows_command && status->parent == getpid() &&
	       strcmp(status->name, self->own.name) &&
	       (status->group != pid || status->session != self->own.session);
}

static void adopt(struct by_polling *self, pid_t tid)
{
	SCOPED(buf) text = { 0 };
	struct thread_status status;
	pid_t pid;

	if (threads_find(self->threads, tid) || !proc_thread_status(tid, &status) ||
	    !pid_parse(process_status(tid, SLICE("Tgid:"), &text), &pid))
		return;
	if (tid == pid ? !threads_find_process(self->threads, status.parent) &&
				 !is_from_command(self, pid, &status)
		       : !threads_find_process(self->threads, pid))
		return;

	struct thread *thread = threads_add(self->threads, pid, tid, 0, self->searched_ns);

	thread->poll.read_ns = self->searched_ns;
	self->threads->active_ns = self->searched_ns;
}

static void find_new_threads(struct by_polling *self, int64_t now_ns)
{
	pid_t last = read_last_pid(self->loadavg_fd);
	pid_t first = last < self->last_pid ? 1 : self->last_pid + 1;

	/* The last pid is handed out a moment before /proc shows its owner. */
	for (pid_t tid = MAX(first - self->may_have_missed, last - MOST_NEW_PIDS); tid <= last;
	     tid++)
		adopt(self, tid);
	self->may_have_missed = last != self->last_pid;
	self->last_pid = last;
	self->searched_ns = now_ns;
}

static void refresh(struct by_polling *self, struct thread *thread, int64_t now_ns)
{
	struct thread_status status;

	thread->poll.is_stale = now_ns < thread->poll.refresh_ns;
	if (thread->poll.is_stale || !proc_thread_status(thread->proc.tid, &status))
		return;
	thread->poll.refresh_ns = now_ns + MIN(now_ns - thread->born_ns, REFRESH_GAP_NS);
	thread->process->target.is_current = false;
	thread_rename(self->threads, thread, slice_of(status.name));
}

/* Accounts for the time up to @now_ns. Returns how much of it is left for a wait just seen. */
static int64_t catch_up(struct by_polling *self, struct thread *thread,
			const struct scheduler_times *times, int64_t now_ns, bool is_blocked)
{
	struct threads *threads = self->threads;
	int64_t ran_ns = (int64_t)(times->running_ns - thread->times.running_ns);
	int64_t queued_ns = (int64_t)(times->queued_ns - thread->times.queued_ns);
	int64_t waited_ns =
		now_ns - thread->poll.read_ns - ran_ns - queued_ns + thread->poll.owed_ns;
	int64_t end_part_ns = MIN(MAX(waited_ns, 0), (int64_t)threads->gap_ns) / 2;

	/* It has not run since it was last read, so it has been in this wait all that time. */
	if (is_blocked && times->arrivals == thread->times.arrivals && !ran_ns)
		end_part_ns = MAX(waited_ns, 0);
	if (thread->state == THREAD_BLOCKED) {
		struct wait wait =
			thread_end_wait(threads, thread, thread->poll.read_ns + end_part_ns);

		thread_add_wait(threads, thread, &wait);
		waited_ns -= end_part_ns;
	}
	thread_add_wait(threads, thread,
			&(struct wait){ now_ns, (uint64_t)queued_ns, .is_preempted = true });
	threads->demand_ns += ran_ns;
	thread->times = *times;
	thread->poll.read_ns = now_ns;

	/* A runnable thread's totals lag, so what they leave over is not yet known to be a wait. */
	thread->poll.owed_ns = is_blocked ? MIN(waited_ns, 0) : waited_ns;
	if (!is_blocked || waited_ns <= 0)
		return 0;
	thread_add_wait(threads, thread,
			&(struct wait){ .end_ns = now_ns, (uint64_t)(waited_ns - end_part_ns) });
	return end_part_ns;
}

/* A thread with very short waits may not be found blocked again. */
static void pay_owed(struct threads *threads, struct thread *thread)
{
	int64_t waited_ns = thread->poll.owed_ns - LONGEST_TICK_NS;

	if (waited_ns <= 0)
		return;
	thread_add_wait(threads, thread,
			&(struct wait){ .end_ns = thread->poll.read_ns, (uint64_t)waited_ns });
	thread->poll.owed_ns = 0;
}

static void end_thread(struct threads *threads, struct thread *thread)
{
	pay_owed(threads, thread);
	thread_end(threads, thread, thread->poll.read_ns + (int64_t)threads->gap_ns / 2);
}

static void poll_thread(struct by_polling *self, struct thread *thread)
{
	struct threads *threads = self->threads;
	struct scheduler_times before, after;
	int64_t now_ns = clock_now_ns();

	if (!proc_thread_times(&thread->proc, &before)) {
		end_thread(threads, thread);
		return;
	}

	bool is_still =
		thread->state == THREAD_BLOCKED && before.arrivals == thread->times.arrivals;

	if (is_still) {
		thread->poll.read_ns = now_ns;
		thread->poll.next_ns = now_ns + MIN((now_ns - thread->since_ns) / READS_PER_AGE,
						    LONGEST_READ_GAP_NS);
		/* It may have run another program just before this wait. */
		if (!thread->poll.is_stale || now_ns < thread->poll.refresh_ns)
			return;
	}
	refresh(self, thread, now_ns);

	struct blocked_call call;
	enum call_answer answer = proc_thread_call(&thread->proc, &call);
	struct thread_status status = { 0 };
	struct snapshot snapshot = { 0 };

	if (answer == CALL_DENIED)
		proc_thread_status(thread->proc.tid, &status);
	if (answer == CALL_GONE || status.is_exiting) {
		end_thread(threads, thread);
		return;
	}
	thread->process->target.tid = thread->proc.tid;
	if (answer != CALL_RUNNABLE && status.state != 'R')
		snapshot = snapshot_take(&threads->taker, &thread->process->target, &thread->hints,
					 answer, &call, (struct user_registers){ 0 });

	bool is_blocked = snapshot.stack && proc_thread_times(&thread->proc, &after) &&
			  after.arrivals == before.arrivals;

	if (is_still) {
		if (is_blocked) {
			thread->snapshot = snapshot;
			thread->poll.read_ns = snapshot.complete_ns;
		}
		return;
	}
	/* With no new arrival, the time between the two readings was all waiting. */
	now_ns = is_blocked ? snapshot.complete_ns : now_ns;

	int64_t so_far_ns =
		catch_up(self, thread, is_blocked ? &after : &before, now_ns, is_blocked);

	if (!is_blocked)
		return;
	thread_begin_wait(thread, THREAD_BLOCKED, now_ns - so_far_ns);
	thread->snapshot = snapshot;
	thread->gap_ns = threads->gap_ns;
	threads->active_ns = now_ns;
}

static int64_t make_round(struct tracker *base, bool is_last)
{
	struct by_polling *self = CONTAINER_OF(base, struct by_polling, base);
	int64_t now_ns = clock_now_ns();

	find_new_threads(self, now_ns);
	vec_for_each(&self->threads->list, thread)
		if ((*thread)->state != THREAD_ENDED &&
		    (is_last || now_ns >= (*thread)->poll.next_ns))
			poll_thread(self, *thread);
	if (is_last)
		vec_for_each(&self->threads->list, thread)
			pay_owed(self->threads, *thread);
	return clock_now_ns();
}

static void free_tracker(struct tracker *base)
{
	struct by_polling *self = CONTAINER_OF(base, struct by_polling, base);

	close(self->loadavg_fd);
	free(self);
}

static void add_process(struct threads *threads, pid_t pid)
{
	SCOPED(pid_list) tids = { 0 };

	process_list_threads(pid, &tids);
	vec_for_each(&tids, tid) {
		struct thread *thread = threads_add(threads, pid, *tid, 0, clock_now_ns());

		thread->poll.read_ns = thread->since_ns;
		proc_thread_times(&thread->proc, &thread->times);
	}
}

struct tracker *tracker_by_polling(struct threads *threads, const struct tracked *tracked)
{
	SCOPED(proc_thread) own = { .pid = getpid(), .tid = gettid() };
	struct scheduler_times times;

	if (!proc_thread_times(&own, &times) || !times.arrivals)
		return NULL;

	struct by_polling *self = xmalloc(sizeof(*self));

	*self = (struct by_polling){ .base = { NULL, INT64_MAX, make_round, free_tracker },
				     .threads = threads,
				     .follows_command = tracked->launcher,
				     .loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
				     .searched_ns = clock_now_ns() };
	self->last_pid = read_last_pid(self->loadavg_fd);
	proc_thread_status(getpid(), &self->own);
	vec_for_each(&tracked->processes, pid)
		add_process(threads, *pid);
	return &self->base;
}
