#include "collect/runtime/witness.h"

#include <signal.h>

#include "base/clock.h"

#define MAX_THREADS 64

#define LONGEST_IDLE_NS (2 * NS_PER_SECOND)

/* From one thread's leaving a CPU until the next is on it. It was 10 to 25 us in a VM. */
#define HANDOVER_NS (50 * NS_PER_US)

/* So many switches in this time are not the scheduler's sharing out of a CPU. */
#define RESTLESS_SWITCHES 6
#define RESTLESS_NS (2 * NS_PER_MS)

/*
 * What counts of a reading is until the innermost frames have been copied. The rest grows with the
 * depth of the stacks, so judging it would favour shallow ones.
 */
#define FIRST_READ_NS (150 * NS_PER_US)
#define READ_PER_THREAD_NS (150 * NS_PER_US)

/* A run this long gives looks that lie wholly within it. */
#define LONG_RUN_NS NS_PER_MS

/* Three failures in a few looks, or over a tenth of them, bring the profiler close for 2 s. */
#define TROUBLE_PER_FAILURE 10
#define MUCH_TROUBLE 25
#define CLOSE_LOOKS 200

static void drop_thread(struct witness *witness, struct witnessed_thread *thread)
{
	switch_family_unfollow(witness->family, &thread->switches);
	switches_fini(&thread->switches);
	free(thread);
}

void witness_fini(struct witness *witness)
{
	lookout_fini(&witness->lookout);
	vec_for_each(&witness->threads, thread)
		drop_thread(witness, *thread);
	vec_fini(&witness->threads);
}

void witness_follow(struct witness *witness, pid_t tid)
{
	vec_for_each(&witness->threads, thread) {
		if ((*thread)->switches.tid == tid) {
			(*thread)->busy_ns = clock_now_ns();
			return;
		}
	}
	if (witness->lookout.is_refused || witness->threads.len == MAX_THREADS)
		return;

	struct witnessed_thread *added = xcalloc(1, sizeof(*added));

	added->busy_ns = clock_now_ns();
	switches_init(&added->switches, tid);
	if (witness->family->exists ? switch_family_follow(witness->family, &added->switches)
				    : switches_open_ring(&added->switches))
		vec_push(&witness->threads, added);
	else
		drop_thread(witness, added);
}

static void drop_idle_threads(struct witness *witness, int64_t now_ns)
{
	size_t kept = 0;

	vec_for_each(&witness->threads, slot) {
		struct witnessed_thread *thread = *slot;

		if (now_ns - thread->busy_ns > LONGEST_IDLE_NS &&
		    witness->threads.len <= MAX_THREADS / 2 && !kill(thread->switches.tid, 0))
			thread->busy_ns = now_ns; /* there is room to wait for it */
		if (now_ns - thread->busy_ns <= LONGEST_IDLE_NS) {
			witness->threads.items[kept++] = thread;
			continue;
		}
		witness->on_view(witness, thread->switches.tid, now_ns, VIEW_UNKNOWN);
		drop_thread(witness, thread);
	}
	witness->threads.len = kept;
}

/*
 * The profiler's timer stopped it, at as fair a moment as any. A profiler that had to wait mostly
 * got the CPU at the thread's next system call.
 */
static bool was_displaced(const struct thread_switch *last, const struct reading *reading)
{
	return last->kind == SWITCH_PREEMPTED && last->cpu == reading->cpu &&
	       reading->look.start_ns - last->time_ns < HANDOVER_NS && reading->was_punctual;
}

static enum view view_of(const struct switches *thread, const struct reading *reading)
{
	int64_t end_ns = MAX(reading->look.start_ns, reading->end_ns - HANDOVER_NS);
	const struct thread_switch *first = switches_at(thread, reading->look.start_ns);
	const struct thread_switch *last = switches_at(thread, end_ns);
	bool was_preempted = false;

	if (last->kind == SWITCH_TOO_MANY)
		return VIEW_SWITCHING;
	if (was_displaced(first, reading) && last->kind != SWITCH_SLEPT)
		return VIEW_RUNNING;
	if (first == last)
		return last->kind == SWITCH_RAN ? VIEW_RUNNING : VIEW_ABSENT;
	/* Code that is preempted all the time, as by what it wakes, gives no better view. */
	if (last - switches_at(thread, end_ns - RESTLESS_NS) >= RESTLESS_SWITCHES)
		return VIEW_SWITCHING;
	/* The profiler may have caught it asleep. */
	if (last->kind == SWITCH_SLEPT && last->time_ns - last[-1].time_ns > LONG_RUN_NS)
		return VIEW_ABSENT;
	for (; first <= last; first++)
		was_preempted = was_preempted || first->kind == SWITCH_PREEMPTED;
	return was_preempted ? VIEW_ABSENT : VIEW_SWITCHING;
}

void witness_count_failure(struct witness *witness)
{
	witness->trouble += TROUBLE_PER_FAILURE;
	if (witness->trouble >= MUCH_TROUBLE) {
		witness->trouble = 0;
		witness->close_looks = CLOSE_LOOKS;
	}
}

/*
 * On a thread's own CPU the profiler is often late, and on a full machine the scheduler would not
 * move it. But there the thread stands still while it is read, which code that makes many calls
 * needs.
 */
static void place_profiler(struct witness *witness, const struct reading *reading)
{
	int busy_cpu = -1;
	bool is_in_the_way = false;

	vec_for_each(&witness->threads, thread) {
		const struct thread_switch *last =
			switches_at(&(*thread)->switches, reading->look.start_ns);

		is_in_the_way |= last->kind == SWITCH_PREEMPTED && last->cpu == reading->cpu;
		if (last->kind != SWITCH_SLEPT && last->cpu != reading->cpu)
			busy_cpu = last->cpu;
	}
	if (!witness->close_looks && is_in_the_way)
		lookout_move_off(&witness->lookout, reading->cpu);
	else if (witness->close_looks && !is_in_the_way && busy_cpu >= 0)
		lookout_move_onto(&witness->lookout, busy_cpu);
	witness->close_looks -= witness->close_looks > 0;
	witness->trouble -= witness->trouble > 0;
}

static void take_look(struct witness *witness, struct reading *reading)
{
	struct look look = reading->look;
	size_t threads_read = witness->reads_one_thread ? 0 : witness->threads.len;

	reading->end_ns = MIN(reading->end_ns, look.start_ns + FIRST_READ_NS +
						       (int64_t)threads_read * READ_PER_THREAD_NS);
	witness->on_look(witness, look);
	vec_for_each(&witness->threads, slot) {
		struct witnessed_thread *thread = *slot;
		enum view view = view_of(&thread->switches, reading);

		if (view != thread->view)
			witness->on_view(witness, thread->switches.tid, look.end_ns, view);
		thread->view = view;
	}
	place_profiler(witness, reading);
}

void witness_step(struct witness *witness, pid_t profiler)
{
	int64_t now_ns = clock_now_ns();
	struct reading reading;

	if (!lookout_update(&witness->lookout, profiler))
		return;
	switch_family_drain(witness->family);
	vec_for_each(&witness->threads, thread)
		switches_update(&(*thread)->switches, now_ns - LOOKOUT_MEMORY_NS);
	while (lookout_next(&witness->lookout, &reading))
		take_look(witness, &reading);
	drop_idle_threads(witness, now_ns);
}
