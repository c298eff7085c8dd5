#include "record/witness.h"

#include <sched.h>

#include "base/clock.h"
#include "base/number.h"
#include "record/process.h"

/* Each takes three pages of locked memory. */
#define MAX_THREADS 64

#define LONGEST_IDLE_NS (2 * NS_PER_SECOND)

/* A look that is noticed later than this is not judged. */
#define MEMORY_NS (250 * NS_PER_MS)

/* From one thread's leaving a CPU until the next is on it. It was 10 to 25 us in a VM. */
#define HANDOVER_NS (50 * NS_PER_US)

/* The part of a look in which the stacks were read. */
struct reading {
	int64_t start_ns, end_ns;
	int cpu;
};

static void forget_profiler(struct witness *witness)
{
	vec_for_each(&witness->profiler, thread)
		switches_fini(thread);
	vec_fini(&witness->profiler);
}

void witness_fini(struct witness *witness)
{
	forget_profiler(witness);
	vec_for_each(&witness->threads, thread)
		switches_fini(&thread->switches);
	vec_fini(&witness->threads);
}

void witness_follow(struct witness *witness, pid_t tid)
{
	struct witnessed_thread added = { .busy_ns = clock_now_ns() };

	vec_for_each(&witness->threads, thread) {
		if (thread->switches.tid == tid) {
			thread->busy_ns = added.busy_ns;
			return;
		}
	}
	if (!witness->is_refused && witness->threads.len < MAX_THREADS &&
	    switches_init(&added.switches, tid))
		vec_push(&witness->threads, added);
}

static void drop_idle_threads(struct witness *witness, int64_t now_ns)
{
	size_t kept = 0;

	vec_for_each(&witness->threads, thread) {
		if (now_ns - thread->busy_ns <= LONGEST_IDLE_NS) {
			witness->threads.items[kept++] = *thread;
			continue;
		}
		witness->on_view(witness, thread->switches.tid, now_ns, VIEW_UNKNOWN);
		switches_fini(&thread->switches);
	}
	witness->threads.len = kept;
}

static bool follow_profiler_thread(struct witness *witness, pid_t tid)
{
	struct switches added;

	vec_for_each(&witness->profiler, thread)
		if (thread->tid == tid)
			return true;
	if (!switches_init(&added, tid))
		return false;
	vec_push(&witness->profiler, added);
	return true;
}

static void follow_profiler(struct witness *witness, pid_t pid)
{
	SCOPED(pid_list) tids = { 0 };

	if (witness->profiler.len && witness->profiler.items[0].tid != pid)
		forget_profiler(witness);
	witness->is_refused = !follow_profiler_thread(witness, pid);
	if (!witness->is_refused)
		process_list_threads(pid, &tids);
	vec_for_each(&tids, tid)
		follow_profiler_thread(witness, *tid);
}

/* Takes the last time that @thread woke after @after_ns, if it is later than @reading's. */
static void find_reading(const struct switches *thread, int64_t after_ns, int64_t end_ns,
			 struct reading *reading)
{
	const struct thread_switch *last = switches_at(thread, after_ns), *next;
	bool is_ours = false;

	for (; (next = switches_next(thread, last, end_ns)); last = next) {
		if (last->kind == SWITCH_SLEPT && next->time_ns > reading->start_ns) {
			*reading = (struct reading){ next->time_ns, end_ns, next->cpu };
			is_ours = true;
		} else if (is_ours && next->kind == SWITCH_SLEPT) {
			reading->end_ns = next->time_ns;
		}
	}
}

static enum view view_of(const struct switches *thread, const struct reading *reading)
{
	const struct thread_switch *at = switches_at(thread, reading->start_ns);
	bool ran = false;

	if (at->kind == SWITCH_PREEMPTED && at->cpu == reading->cpu &&
	    reading->start_ns - at->time_ns < HANDOVER_NS &&
	    !switches_next(thread, at, reading->end_ns - HANDOVER_NS))
		return VIEW_DISPLACED;
	for (; at; at = switches_next(thread, at, reading->end_ns - HANDOVER_NS)) {
		if (at->kind == SWITCH_PREEMPTED)
			return VIEW_ABSENT;
		ran = ran || at->kind == SWITCH_RAN;
	}
	return ran ? VIEW_RUNNING : VIEW_ABSENT;
}

/* On a full machine the scheduler leaves the profiler where it is, and it would never see better.
 */
static void move_profiler_off(const struct witness *witness, int cpu)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return;
	CPU_CLR((size_t)cpu, &cpus);
	if (CPU_COUNT(&cpus))
		vec_for_each(&witness->profiler, thread)
			sched_setaffinity(thread->tid, sizeof(cpus), &cpus);
}

static void take_look(struct witness *witness, int64_t end_ns)
{
	struct reading reading = { 0 };

	for (size_t i = 1; i < witness->profiler.len; i++)
		find_reading(&witness->profiler.items[i], witness->done_ns, end_ns, &reading);
	if (!reading.start_ns)
		return;

	struct look look = { reading.start_ns, end_ns };
	bool is_in_the_way = false;

	witness->has_seen_look = true;
	witness->on_look(witness, look);
	vec_for_each(&witness->threads, thread) {
		const struct thread_switch *before = switches_at(&thread->switches, look.start_ns);
		enum view view = view_of(&thread->switches, &reading);

		if (view != thread->view)
			witness->on_view(witness, thread->switches.tid, end_ns, view);
		thread->view = view;
		is_in_the_way |= before->kind == SWITCH_PREEMPTED && before->cpu == reading.cpu;
	}
	if (is_in_the_way)
		move_profiler_off(witness, reading.cpu);
}

void witness_step(struct witness *witness, pid_t profiler)
{
	int64_t now_ns = clock_now_ns();

	if (!witness->has_seen_look && !witness->is_refused)
		follow_profiler(witness, profiler);
	if (witness->is_refused)
		return;
	/* The main thread is read first, so that all is known of the looks that it has ended. */
	vec_for_each(&witness->profiler, thread)
		switches_update(thread, now_ns - MEMORY_NS);
	vec_for_each(&witness->threads, thread)
		switches_update(&thread->switches, now_ns - MEMORY_NS);
	witness->done_ns = MAX(witness->done_ns, now_ns - MEMORY_NS);
	vec_for_each(&witness->profiler.items[0], turn) {
		if (turn->kind == SWITCH_RAN && turn->time_ns > witness->done_ns) {
			take_look(witness, turn->time_ns);
			witness->done_ns = turn->time_ns;
		}
	}
	drop_idle_threads(witness, now_ns);
}
