/*
 * The switch log says exactly when each wait began and ended. A round takes a snapshot of every
 * thread that has begun a wait since the last round and is still in it, so a parked thread costs
 * one snapshot however long it stays. The log then shows whether the thread ran before its
 * snapshot was complete.
 *
 * The log does not say when a thread was woken, only when it got a CPU. The scheduler's total of
 * time spent in the run queue, read at the snapshot and again after the wait, tells the two apart.
 *
 * The kernel begins to charge a thread some microseconds before the log has it switched in: on an
 * idle CPU, from the wake-up. That is CPU time in the profile, so it must not be waiting too. What
 * the scheduler has charged beyond the log's time on a CPU is taken off the waits that follow.
 */
#include <errno.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/share.h"
#include "collect/wait/switch_log.h"
#include "collect/wait/tracker.h"

/* Up to this long on the way from a wake-up to a CPU is the cost of waking, and no lack of CPUs. */
#define WAKING_NS (150 * NS_PER_US)

/* The most that one wait is shortened by for time that was charged early, and as a part of it. */
#define MOST_EARLY_NS (20 * NS_PER_US)
#define WAIT_PER_EARLY 4

/* Recording the registers doubles the cost of a switch, so it is for programs with fewer. */
#define MOST_SWITCHES_WITH_REGISTERS 10000 /* a second */
#define RATE_WINDOW_NS (100 * NS_PER_MS)

struct thread_queue {
	struct thread **items;
	size_t len;
	size_t cap;
};

struct by_switches {
	struct tracker base;
	struct threads *threads;
	struct switch_log *log;
	struct thread_queue unseen, in_round; /* those that may need a snapshot */
	struct thread_queue woken;	      /* those with a log.ended */

	int64_t window_start_ns, window_switches;
	int64_t lost_ns;
};

static void begin_wait(struct by_switches *self, struct thread *thread, enum thread_state state,
		       int64_t time_ns)
{
	thread_begin_wait(thread, state, time_ns);
	if (thread->is_ours)
		return;
	if (state == THREAD_BLOCKED)
		self->threads->active_ns = time_ns;
	if (!thread->log.is_queued)
		vec_push(&self->unseen, thread);
	thread->log.is_queued = true;
}

/* The most of @wait that can have been spent in the run queue, by what @snapshot found. */
static uint64_t most_queued_ns(const struct wait *wait, const struct snapshot *snapshot)
{
	if (snapshot->answer == CALL_RUNNABLE)
		return wait->length_ns;
	if (snapshot->answer == CALL_BLOCKED)
		return MIN((uint64_t)(wait->end_ns - snapshot->complete_ns), wait->length_ns);
	return 0;
}

/* A snapshot of a thread that had been woken already says nothing of the part before that. */
static void add_wait(struct by_switches *self, struct thread *thread, struct wait wait,
		     bool was_woken)
{
	if (was_woken) {
		struct wait blocked = { .end_ns = wait.end_ns - (int64_t)wait.queued_ns,
					.length_ns = wait.length_ns - wait.queued_ns };

		thread_add_wait(self->threads, thread, &blocked);
		wait.length_ns = wait.queued_ns;
		wait.queued_ns = 0;
	} else if (wait.queued_ns) {
		wait.queued_stack = snapshot_as_runnable(&self->threads->taker, wait.stack);
	}
	if (wait.length_ns)
		thread_add_wait(self->threads, thread, &wait);
}

/* How long before it is switched in at @time_ns the thread's CPU time began. */
static int64_t charged_early_ns(const struct thread *thread, int64_t time_ns)
{
	int64_t most_ns = MIN((time_ns - thread->reported_ns) / WAIT_PER_EARLY, MOST_EARLY_NS);
	int64_t unlogged_ns = (int64_t)thread->times.running_ns - thread->log.running_at_read_ns;

	return MAX(MIN(unlogged_ns, most_ns), 0);
}

static void end_wait(struct by_switches *self, struct thread *thread, int64_t time_ns)
{
	struct snapshot snapshot = thread->snapshot;
	int64_t early_ns = charged_early_ns(thread, time_ns);
	struct wait wait = thread_end_wait(self->threads, thread, time_ns);
	bool can_be_split = snapshot.stack && snapshot.complete_ns <= time_ns && !wait.is_preempted;
	bool was_woken = can_be_split && snapshot.answer == CALL_RUNNABLE;

	wait.length_ns -= (uint64_t)early_ns;
	thread->log.running_ns += early_ns;
	thread->log.running_at_read_ns += early_ns;
	thread->log.registers = (struct user_registers){ 0 };
	if (can_be_split && most_queued_ns(&wait, &snapshot) >= WAKING_NS &&
	    !thread->log.ended.stack) {
		wait.queued_ns = most_queued_ns(&wait, &snapshot);
		thread->log.ended = wait;
		thread->log.was_woken = was_woken;
		vec_push(&self->woken, thread);
		return;
	}
	*(wait.is_preempted ? &thread->log.preempted_ns : &thread->log.blocked_ns) +=
		wait.length_ns;
	add_wait(self, thread, wait, was_woken);
}

/* Its queued_ns is so far the most that it can be. The waits that followed it have their share. */
static void add_ended_wait(struct by_switches *self, struct thread *thread)
{
	struct wait wait = thread->log.ended;
	uint64_t known_ns = thread->times.queued_ns + thread->log.preempted_ns, queued_ns = 0;
	struct scheduler_times times;

	if (!wait.stack)
		return;
	if (proc_thread_times(&thread->proc, &times) && times.queued_ns > known_ns)
		queued_ns = share_take(&(struct share){ times.queued_ns - known_ns,
							wait.queued_ns + thread->log.blocked_ns },
				       wait.queued_ns);
	wait.queued_ns = queued_ns < WAKING_NS ? 0 : MIN(queued_ns, wait.queued_ns);
	thread->log.ended.stack = 0;
	add_wait(self, thread, wait, thread->log.was_woken);
}

/* For a thread that was there before the log, or after a hole in it. */
static void read_state(struct by_switches *self, struct thread *thread, int64_t now_ns)
{
	struct thread_status status;

	if (!proc_thread_status(thread->proc.tid, &status) || status.is_exiting) {
		thread_end(self->threads, thread, now_ns);
		return;
	}
	thread_rename(self->threads, thread, slice_of(status.name));
	if (status.state != 'R')
		begin_wait(self, thread, THREAD_BLOCKED, now_ns);
}

static void start_afresh(struct by_switches *self, int64_t lost_from_ns)
{
	int64_t now_ns = clock_now_ns();

	self->lost_ns += now_ns - lost_from_ns;
	vec_for_each(&self->threads->list, item) {
		struct thread *thread = *item;

		if (thread->state == THREAD_ENDED)
			continue;
		if (thread->state != THREAD_RUNNING)
			end_wait(self, thread, MAX(lost_from_ns, thread->reported_ns));
		thread->since_ns = now_ns;
		thread->log.is_running_known = false;
		thread_forget_program(thread);
		add_ended_wait(self, thread);
		read_state(self, thread, now_ns);
	}
}

static void add_child(struct by_switches *self, const struct change *change)
{
	struct thread *parent = threads_find(self->threads, change->parent_tid);

	/* It has two sets of events if it started while they were being attached. */
	if (threads_find(self->threads, change->tid))
		return;

	struct thread *child = threads_add(self->threads, change->pid, change->tid,
					   parent ? parent->ledger.comm : 0, change->time_ns);

	thread_begin_wait(child, THREAD_PREEMPTED, change->time_ns);
}

/* The kernel takes the events from a process that gains privileges, as if it had ended. */
static void end_thread(struct by_switches *self, struct thread *thread, int64_t time_ns)
{
	struct thread_status status;

	add_ended_wait(self, thread);
	if (thread->proc.tid == thread->proc.pid && thread->process->thread_count == 1 &&
	    proc_thread_status(thread->proc.tid, &status) && !status.is_exiting)
		threads_note_hidden(self->threads, thread->proc.pid,
				    "is set-user-ID or unreadable, so the kernel hides its waits");
	thread_end(self->threads, thread, time_ns);
}

static void switch_out(struct by_switches *self, struct thread *thread, const struct change *change)
{
	/* One that was running or runnable as it was first seen may have been taken for blocked. */
	if (thread->state != THREAD_RUNNING) {
		if (change->time_ns - thread->since_ns < WAKING_NS)
			return;
		end_wait(self, thread, thread->reported_ns);
	}
	thread->log.running_ns += change->time_ns - thread->since_ns;
	self->threads->demand_ns += change->time_ns - thread->since_ns;
	self->threads->switches++;
	self->window_switches++;
	begin_wait(self, thread, change->kind == CHANGE_BLOCKED ? THREAD_BLOCKED : THREAD_PREEMPTED,
		   change->time_ns);
}

static void apply(struct by_switches *self, const struct change *change)
{
	struct thread *thread = threads_find(self->threads, change->tid);

	if (!thread && change->kind == CHANGE_ENDED)
		return;
	if (!thread)
		thread = threads_add(self->threads, change->pid, change->tid, 0, change->time_ns);
	switch (change->kind) {
	case CHANGE_RAN:
		if (thread->state != THREAD_RUNNING)
			end_wait(self, thread, MAX(change->time_ns, thread->reported_ns));
		break;
	case CHANGE_BLOCKED:
	case CHANGE_PREEMPTED:
		switch_out(self, thread, change);
		break;
	case CHANGE_REGISTERS:
		thread->log.registers = change->registers;
		break;
	case CHANGE_ENDED:
		end_thread(self, thread, change->time_ns);
		break;
	case CHANGE_EXECUTED:
		thread_forget_program(thread);
		__attribute__((fallthrough));
	case CHANGE_RENAMED:
		add_ended_wait(self, thread);
		thread_rename(self->threads, thread, change->name);
		break;
	default:
		thread->process->target.is_current = false;
	}
}

static void choose_registers(struct by_switches *self, int64_t now_ns)
{
	int64_t elapsed_ns = now_ns - self->window_start_ns;

	if (elapsed_ns < RATE_WINDOW_NS)
		return;

	int64_t rate = self->window_switches * NS_PER_SECOND / elapsed_ns;

	if (rate > MOST_SWITCHES_WITH_REGISTERS || rate < MOST_SWITCHES_WITH_REGISTERS / 2)
		switch_log_want_registers(self->log, rate < MOST_SWITCHES_WITH_REGISTERS);
	self->window_start_ns = now_ns;
	self->window_switches = 0;
}

/* Returns the time up to which all is known. */
static int64_t update(struct by_switches *self)
{
	int64_t now_ns = clock_now_ns();
	struct change change;

	for (switch_log_begin(self->log, now_ns); switch_log_next(self->log, &change);) {
		if (change.kind == CHANGE_LOST)
			start_afresh(self, change.time_ns);
		else if (change.kind == CHANGE_BORN)
			add_child(self, &change);
		else
			apply(self, &change);
	}
	vec_for_each(&self->woken, thread)
		add_ended_wait(self, *thread);
	self->woken.len = 0;
	choose_registers(self, now_ns);
	return now_ns;
}

static void read_log(struct tracker *base)
{
	update(CONTAINER_OF(base, struct by_switches, base));
}

static void read_times(struct thread *thread)
{
	if (!proc_thread_times(&thread->proc, &thread->times))
		return;
	if (!thread->log.is_running_known)
		thread->log.running_ns = (int64_t)thread->times.running_ns;
	thread->log.is_running_known = true;
	thread->log.running_at_read_ns = thread->log.running_ns;
}

static void visit(struct by_switches *self, struct thread *thread, int64_t now_ns)
{
	/* It is most likely this thread that preempted it, and a snapshot would only add to that.
	 */
	if (thread->state == THREAD_PREEMPTED && now_ns - thread->since_ns < WAKING_NS) {
		vec_push(&self->unseen, thread);
		return;
	}
	thread->log.is_queued = false;
	if ((thread->state != THREAD_BLOCKED && thread->state != THREAD_PREEMPTED) ||
	    thread->snapshot.stack)
		return;

	struct blocked_call call;
	enum call_answer answer = thread->state == THREAD_PREEMPTED
					  ? CALL_RUNNABLE
					  : proc_thread_call(&thread->proc, &call);

	thread->process->target.tid = thread->proc.tid;
	thread->snapshot = snapshot_take(&self->threads->taker, &thread->process->target,
					 &thread->hints, answer, &call, thread->log.registers);
	thread->gap_ns = self->threads->gap_ns;
	thread->log.blocked_ns = thread->log.preempted_ns = 0;
	read_times(thread);
}

static int64_t make_round(struct tracker *base, bool is_last)
{
	struct by_switches *self = CONTAINER_OF(base, struct by_switches, base);
	int64_t now_ns = update(self);
	struct thread_queue round = self->unseen;

	self->unseen = self->in_round;
	self->unseen.len = 0;
	self->in_round = round;
	vec_for_each(&round, thread) {
		if ((*thread)->state != THREAD_RUNNING && thread != round.items)
			now_ns = update(self);
		visit(self, *thread, now_ns);
	}
	return is_last ? update(self) : now_ns;
}

static void free_tracker(struct tracker *base)
{
	struct by_switches *self = CONTAINER_OF(base, struct by_switches, base);

	if (self->lost_ns)
		sink_lose(self->threads->out.sink, UNKNOWN, "waiting time",
			  "the log of context switches overflowed, for %.3f s in all",
			  (double)self->lost_ns / NS_PER_SECOND);
	switch_log_free(self->log);
	vec_fini(&self->unseen);
	vec_fini(&self->in_round);
	vec_fini(&self->woken);
	free(self);
}

/* Each thread takes a descriptor for each CPU. The command's limit is that of the launcher. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

struct attached {
	pid_t pid, tid;
};

struct attached_list {
	VEC(struct attached) threads;
	struct map tids;
	struct pid_list refused;
};

static void attached_list_fini(struct attached_list *list)
{
	vec_fini(&list->threads);
	map_fini(&list->tids);
	pid_list_fini(&list->refused);
}

static bool attach(struct switch_log *log, pid_t pid, struct attached_list *done)
{
	SCOPED(pid_list) tids = { 0 };

	process_list_threads(pid, &tids);
	vec_for_each(&tids, tid) {
		if ((*map_put(&done->tids, (uint64_t)*tid))++)
			continue;
		if (switch_log_follow(log, *tid))
			vec_push(&done->threads, (struct attached){ pid, *tid });
		else if (errno == EACCES && !pid_list_has(&done->refused, pid))
			vec_push(&done->refused, pid);
		else if (errno != ESRCH && errno != EACCES)
			return false;
	}
	return true;
}

struct tracker *tracker_by_switches(struct threads *threads, const struct tracked *tracked)
{
	AUTO(switch_log) *log = switch_log_new();
	SCOPED(attached_list) done = { 0 };

	if (tracked->processes.len)
		allow_many_descriptors();
	if (tracked->launcher && !attach(log, tracked->launcher, &done))
		return NULL;
	/* The second pass is for threads that were started by one not yet reached in the first. */
	for (int pass = 0; pass < 2; pass++)
		vec_for_each(&tracked->processes, pid)
			if (!attach(log, *pid, &done))
				return NULL;
	if (!done.threads.len)
		return NULL;

	struct by_switches *self = xmalloc(sizeof(*self));

	*self = (struct by_switches){
		.base = { read_log, switch_log_patience_ns(log), make_round, free_tracker },
		.threads = threads,
	};
	self->log = TAKE(log);
	threads->out.knows_lengths = true;
	/* What was logged meanwhile is of threads that have not been asked for their state yet. */
	update(self);
	vec_for_each(&done.threads, one) {
		int64_t now_ns = clock_now_ns();

		if (!threads_find(threads, one->tid))
			read_state(self, threads_add(threads, one->pid, one->tid, 0, now_ns),
				   now_ns);
	}
	vec_for_each(&done.refused, pid)
		threads_note_hidden(
			threads, *pid,
			"is another user's, so its waits are left out; run as root to see them");
	return &self->base;
}
