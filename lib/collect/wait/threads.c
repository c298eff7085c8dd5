#include "collect/wait/threads.h"

#include "base/number.h"
#include "stream/origin.h"

#define OUR_PREFIX "perfpipe-"

/* A long wait is emitted in pieces that grow with its age, so that a crash loses little of it. */
#define SHORTEST_PIECE_NS NS_PER_SECOND
#define LONGEST_PIECE_NS (10 * NS_PER_SECOND)
#define PIECES_PER_AGE 4

/* A ledger is settled when it has this many seen waits or is this old. */
#define LEDGER_WAITS 256
#define LEDGER_AGE_NS NS_PER_SECOND

/* An unseen wait of so many periods was missed by a stall, and no snapshot stands for it. */
#define MISSED_PERIODS 16

/* A process that execs or exits cannot be read for a moment, which needs no word. */
#define NOTABLE_DENIED_NS (20 * NS_PER_MS)
#define MOST_HIDDEN_NOTES 3

void threads_init(struct threads *threads, struct sink *sink)
{
	struct catalog *cat = sink->cat;

	*threads = (struct threads){ .taker.files.cat = cat };
	threads->out = (struct ledger_output){
		.sink = sink,
		.origin = origin_here(cat),
		.event = catalog_add_event(cat, SLICE(EVENT_WAIT), SLICE(UNIT_NS)),
	};
	threads->out.unsampled[false] = snapshot_unsampled(&threads->taker);
	threads->out.unsampled[true] = snapshot_as_runnable(&threads->taker, 0);
	sink->origin = threads->out.origin;
}

static void free_thread(struct thread *thread)
{
	if (!--thread->process->thread_count) {
		target_fini(&thread->process->target);
		free(thread->process);
	}
	proc_thread_fini(&thread->proc);
	ledger_fini(&thread->ledger);
	free(thread);
}

void threads_fini(struct threads *threads)
{
	vec_for_each(&threads->list, thread)
		free_thread(*thread);
	vec_fini(&threads->list);
	map_fini(&threads->by_tid);
	map_fini(&threads->by_pid);
	snapshotter_fini(&threads->taker);
	buf_fini(&threads->notes);
}

static void *look_up(const struct map *map, pid_t id)
{
	const uint64_t *found = map_get(map, (uint64_t)id);

	return found ? (void *)(uintptr_t)*found : NULL;
}

struct thread *threads_find(const struct threads *threads, pid_t tid)
{
	struct thread *thread = look_up(&threads->by_tid, tid);

	return thread && thread->state != THREAD_ENDED ? thread : NULL;
}

struct process *threads_find_process(const struct threads *threads, pid_t pid)
{
	return look_up(&threads->by_pid, pid);
}

static void enter(struct threads *threads, struct thread *thread)
{
	*map_put(&threads->by_tid, (uint64_t)thread->proc.tid) = (uintptr_t)thread;
	*map_put(&threads->by_pid, (uint64_t)thread->proc.pid) = (uintptr_t)thread->process;
}

struct thread *threads_add(struct threads *threads, pid_t pid, pid_t tid, name_id comm,
			   int64_t now_ns)
{
	struct thread *thread = xcalloc(1, sizeof(*thread));
	struct process *process = threads_find_process(threads, pid);
	struct thread_status status = { 0 };

	/* A first thread means a new process, even where the pid has been used before. */
	if (!process || (tid == pid && look_up(&threads->by_tid, tid))) {
		process = xcalloc(1, sizeof(*process));
		process->target = (struct target){ .pid = pid, .files = &threads->taker.files };
	}
	process->thread_count++;
	thread->process = process;
	thread->proc = (struct proc_thread){ .pid = pid, .tid = tid };
	thread->ledger = (struct ledger){ .pid = pid, .tid = tid };
	thread->born_ns = thread->since_ns = now_ns;
	if (!comm)
		proc_thread_status(tid, &status);
	thread_rename(threads, thread,
		      comm ? catalog_name(threads->out.sink->cat, comm) : slice_of(status.name));
	vec_push(&threads->list, thread);
	enter(threads, thread);
	return thread;
}

void thread_rename(struct threads *threads, struct thread *thread, struct slice name)
{
	name_id comm = catalog_add_name(threads->out.sink->cat, name);

	if (comm == thread->ledger.comm)
		return;
	thread->is_ours = slice_starts_with(name, SLICE(OUR_PREFIX));
	if (thread->ledger.last_ns && !thread->is_ours)
		ledger_settle(&thread->ledger, &threads->out, 0);
	thread->ledger.comm = comm;
}

void thread_forget_program(struct thread *thread)
{
	thread->hints = (struct snapshot_hints){ 0 };
	thread->process->target.is_current = false;
}

void thread_begin_wait(struct thread *thread, enum thread_state state, int64_t time_ns)
{
	thread->state = state;
	thread->since_ns = thread->reported_ns = time_ns;
}

void threads_note_hidden(struct threads *threads, pid_t pid, const char *what)
{
	struct thread_status status = { .name = "a process" };

	if (threads->hidden_count++ >= MOST_HIDDEN_NOTES)
		return;
	proc_thread_status(pid, &status);
	*strchrnul(status.name, '\n') = '\0';
	buf_printf(&threads->notes, "%s (pid %d) %s\n", status.name, pid, what);
}

static void count_denied(struct threads *threads, struct thread *thread, uint64_t length_ns)
{
	uint64_t *denied_ns = &thread->process->denied_ns;

	if (*denied_ns < NOTABLE_DENIED_NS && *denied_ns + length_ns >= NOTABLE_DENIED_NS)
		threads_note_hidden(
			threads, thread->proc.pid,
			"may not be read by this user, so its waits are under [unsampled]: "
			"it is another user's, is not dumpable, or is shielded by "
			"kernel.yama.ptrace_scope; run as root to see them");
	*denied_ns += length_ns;
}

/* The part of the wait that has not been emitted. */
static struct wait take_wait(struct threads *threads, struct thread *thread, int64_t end_ns)
{
	struct wait wait = { .end_ns = end_ns,
			     .length_ns = (uint64_t)MAX(end_ns - thread->reported_ns, 0),
			     .is_preempted = thread->state == THREAD_PREEMPTED };

	if (thread->snapshot.stack && thread->snapshot.complete_ns <= end_ns) {
		wait.stack = thread->snapshot.stack;
		wait.gap_ns = thread->reported_ns == thread->since_ns ? thread->gap_ns : 0;
		if (thread->snapshot.answer == CALL_DENIED)
			count_denied(threads, thread, wait.length_ns);
	} else if (wait.length_ns > MISSED_PERIODS * (uint64_t)threads->period_ns) {
		wait.stack = threads->out.unsampled[wait.is_preempted];
	}
	thread->reported_ns = end_ns;
	return wait;
}

struct wait thread_end_wait(struct threads *threads, struct thread *thread, int64_t time_ns)
{
	struct wait wait = take_wait(threads, thread, time_ns);

	thread->state = THREAD_RUNNING;
	thread->since_ns = time_ns;
	thread->snapshot.stack = 0;
	return wait;
}

void thread_add_wait(struct threads *threads, struct thread *thread, const struct wait *wait)
{
	if (thread->is_ours)
		return;
	if (wait->is_preempted)
		threads->demand_ns += (int64_t)wait->length_ns;
	ledger_add(&thread->ledger, &threads->out, wait);
	if (thread->ledger.seen.len >= LEDGER_WAITS)
		ledger_settle(&thread->ledger, &threads->out, (uint64_t)threads->period_ns);
}

void thread_end(struct threads *threads, struct thread *thread, int64_t time_ns)
{
	if (thread->state == THREAD_BLOCKED || thread->state == THREAD_PREEMPTED) {
		struct wait wait = thread_end_wait(threads, thread, time_ns);

		thread_add_wait(threads, thread, &wait);
	}
	thread->ledger.last_ns = time_ns;
	if (!thread->is_ours)
		ledger_settle(&thread->ledger, &threads->out, 0);
	thread->state = THREAD_ENDED;
}

static void emit_held(struct threads *threads, struct thread *thread, int64_t now_ns)
{
	int64_t piece_ns = (now_ns - thread->since_ns) / PIECES_PER_AGE;
	/* A tracker that polls knows only that the wait went on until it last looked. */
	int64_t known_ns = thread->poll.read_ns ?: now_ns;

	if (thread->state != THREAD_RUNNING &&
	    known_ns - thread->reported_ns >=
		    MAX(SHORTEST_PIECE_NS, MIN(piece_ns, LONGEST_PIECE_NS))) {
		struct wait piece = take_wait(threads, thread, known_ns);

		thread_add_wait(threads, thread, &piece);
	}
	if (thread->ledger.first_ns && now_ns - thread->ledger.first_ns >= LEDGER_AGE_NS)
		ledger_settle(&thread->ledger, &threads->out, 2 * (uint64_t)threads->period_ns);
}

void threads_sweep(struct threads *threads, int64_t now_ns)
{
	size_t count = threads->list.len, kept = 0;

	vec_for_each(&threads->list, thread) {
		if ((*thread)->state == THREAD_ENDED && !(*thread)->log.is_queued) {
			free_thread(*thread);
			continue;
		}
		if ((*thread)->state != THREAD_ENDED && !(*thread)->is_ours)
			emit_held(threads, *thread, now_ns);
		threads->list.items[kept++] = *thread;
	}
	threads->list.len = kept;
	if (kept == count)
		return;
	map_fini(&threads->by_tid);
	map_fini(&threads->by_pid);
	vec_for_each(&threads->list, thread)
		enter(threads, *thread);
}
