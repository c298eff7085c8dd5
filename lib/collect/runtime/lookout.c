#include "collect/runtime/lookout.h"

#include <sched.h>

#include "base/clock.h"
#include "supervise/process.h"

#define PUNCTUAL_NS (100 * NS_PER_US)

void lookout_fini(struct lookout *lookout)
{
	vec_for_each(&lookout->threads, thread)
		switches_fini(thread);
	vec_fini(&lookout->threads);
}

static bool follow_thread(struct lookout *lookout, pid_t tid)
{
	struct switches added;

	vec_for_each(&lookout->threads, thread)
		if (thread->tid == tid)
			return true;
	switches_init(&added, tid);
	if (!switches_open_ring(&added)) {
		switches_fini(&added);
		return false;
	}
	vec_push(&lookout->threads, added);
	return true;
}

static void find_threads(struct lookout *lookout, pid_t profiler)
{
	SCOPED(pid_list) tids = { 0 };

	lookout->is_refused = !follow_thread(lookout, profiler);
	if (!lookout->is_refused)
		process_list_threads(profiler, &tids);
	vec_for_each(&tids, tid)
		follow_thread(lookout, *tid);
}

/* Wake-ups are not logged, but their delays are what the logged preemptions leave of its wait. */
static void check_punctuality(struct lookout *lookout)
{
	struct switches *reader = &lookout->threads.items[lookout->reader];
	uint64_t cpu_ns, wait_ns;

	if (!process_thread_times(reader->tid, &cpu_ns, &wait_ns))
		return;

	int64_t now_ns = clock_now_ns();

	switches_update(reader, now_ns - LOOKOUT_MEMORY_NS);
	if ((int64_t)(wait_ns - lookout->wait_ns) >
	    switches_preempted_ns(reader, lookout->checked_ns, now_ns) + PUNCTUAL_NS) {
		if (lookout->late_until_ns != lookout->checked_ns)
			lookout->late_from_ns = lookout->checked_ns;
		lookout->late_until_ns = now_ns;
	}
	lookout->wait_ns = wait_ns;
	lookout->checked_ns = now_ns;
}

bool lookout_update(struct lookout *lookout, pid_t profiler)
{
	int64_t oldest_ns = clock_now_ns() - LOOKOUT_MEMORY_NS;

	if (!lookout->reader && !lookout->is_refused)
		find_threads(lookout, profiler);
	if (lookout->is_refused)
		return false;
	/* The main thread is read first, so that all is known of the looks that it has ended. */
	vec_for_each(&lookout->threads, thread)
		switches_update(thread, oldest_ns);
	if (lookout->reader)
		check_punctuality(lookout);
	lookout->done_ns = MAX(lookout->done_ns, oldest_ns);
	return true;
}

/* The last to start by @end_ns. Fails if none has since the main thread last ran. */
static bool find_reading(struct lookout *lookout, int64_t end_ns, struct reading *reading)
{
	size_t reader = 0;

	*reading = (struct reading){ .look.end_ns = end_ns };
	for (size_t i = 1; i < lookout->threads.len; i++) {
		const struct switches *thread = &lookout->threads.items[i];
		const struct thread_switch *last = switches_at(thread, lookout->done_ns), *next;

		for (; (next = switches_next(thread, last, end_ns)); last = next) {
			if (last->kind == SWITCH_SLEPT && next->time_ns > reading->look.start_ns) {
				reading->look.start_ns = next->time_ns;
				reading->end_ns = end_ns;
				reading->cpu = next->cpu;
				reader = i;
			} else if (reader == i && next->kind == SWITCH_SLEPT) {
				reading->end_ns = next->time_ns;
			}
		}
	}
	reading->was_punctual =
		lookout->checked_ns && (reading->look.start_ns < lookout->late_from_ns ||
					reading->look.start_ns > lookout->late_until_ns);
	lookout->reader = reader ?: lookout->reader;
	return reader;
}

bool lookout_next(struct lookout *lookout, struct reading *reading)
{
	const struct switches *main_thread = &lookout->threads.items[0];
	const struct thread_switch *turn = switches_at(main_thread, lookout->done_ns);
	bool is_found = false;

	while (!is_found && (turn = switches_next(main_thread, turn, INT64_MAX))) {
		if (turn->kind != SWITCH_RAN)
			continue;
		is_found = find_reading(lookout, turn->time_ns, reading);
		lookout->done_ns = turn->time_ns;
	}
	return is_found;
}

static void move(const struct lookout *lookout, const cpu_set_t *cpus)
{
	vec_for_each(&lookout->threads, thread)
		sched_setaffinity(thread->tid, sizeof(*cpus), cpus);
}

void lookout_move_off(const struct lookout *lookout, int cpu)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return;
	CPU_CLR((size_t)cpu, &cpus);
	if (CPU_COUNT(&cpus))
		move(lookout, &cpus);
}

void lookout_move_onto(const struct lookout *lookout, int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)cpu, &cpus);
	move(lookout, &cpus);
}
