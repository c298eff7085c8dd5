#include "runtime/preempted.h"

#include <math.h>

#include "base/number.h"
#include "runtime/cpu_clock.h"

/* perf can tell whether a thread ran at one moment only if it samples at least this often. */
#define FINE_PERIOD_NS (2 * NS_PER_MS)

/* The profiler may itself take the CPU for this long. */
#define SIGHTING_NS (400 * NS_PER_US)

/* A sighting is dropped only in favour of one that is at most so many, and so much CPU time, away.
 */
#define STAND_IN_RANGE 100
#define STAND_IN_CPU_NS (50 * NS_PER_MS)

/* A sighting is on time if so many of its neighbours are whole periods away, this exactly. */
#define BEAT_RANGE 10
#define ENOUGH_ON_BEAT 5
#define BEAT_TOLERANCE_NS (200 * NS_PER_US)

/* How busy a thread was around a sighting is probed this often on each side, this far apart. */
#define PROBES_PER_SIDE 8
#define PROBE_STEP_NS (1300 * NS_PER_US)

/* The scheduler favours a line that is found running this seldom, and not by chance. */
#define FAVOURED_RATIO (1.0 / 3)
#define FAVOURED_DEVIATIONS 2.0

/* A stack that stays for more periods of CPU time would have been seen to end, were it false. */
#define LONGEST_FALSE_STAY 6

static bool ran_through(const struct sample_list *perf, int64_t time_ns)
{
	size_t next = sample_list_seek(perf, time_ns);

	if (!next || next == perf->len || perf->items[next].weight > FINE_PERIOD_NS)
		return false;
	return perf->items[next].time_ns - perf->items[next - 1].time_ns <=
	       (int64_t)perf->items[next].weight + SIGHTING_NS;
}

/*
 * rbspy keeps a steady beat. It is late when it has itself waited for the CPU, which it mostly
 * gets at the program's next system call.
 */
static bool is_on_time(const struct sample_list *sightings, size_t index)
{
	const struct sample *sighting = &sightings->items[index];
	uint64_t period_ns = MAX(sighting->weight, 1);
	size_t end = MIN(sightings->len, index + BEAT_RANGE + 1), on_beat = 0;

	for (size_t i = index - MIN(index, BEAT_RANGE); i < end; i++) {
		int64_t apart_ns = llabs(sightings->items[i].time_ns - sighting->time_ns);
		uint64_t phase_ns = (uint64_t)apart_ns % period_ns;

		on_beat += i != index && MIN(phase_ns, period_ns - phase_ns) <= BEAT_TOLERANCE_NS;
	}
	return on_beat >= ENOUGH_ON_BEAT;
}

/* Whether no sighting is missing between @a and the one after it: the process did not sleep. */
static bool is_followed_at_once(const struct sample *a)
{
	return (uint64_t)(a[1].time_ns - a->time_ns) / 2 < a->weight;
}

static bool has_stand_in(const struct sample_list *sightings, const bool *is_fair, size_t index,
			 const struct cpu_clock *clock)
{
	const struct sample *items = sightings->items;
	size_t first = index, last = index;

	while (first && index - first < STAND_IN_RANGE && is_followed_at_once(&items[first - 1]))
		first--;
	while (last + 1 < sightings->len && last - index < STAND_IN_RANGE &&
	       is_followed_at_once(&items[last]))
		last++;
	/* Next to a sleep it may be of a burst that was too short for perf to confirm. */
	if (first == index || last == index)
		return false;
	for (size_t i = first; i <= last; i++)
		if (is_fair[i] && items[i].tid == items[index].tid &&
		    cpu_clock_sampled(clock, items[MIN(i, index)].time_ns,
				      items[MAX(i, index)].time_ns) <= STAND_IN_CPU_NS)
			return true;
	return false;
}

void preempted_remove_sightings(struct merge_process *process)
{
	struct sample_list *sightings = &process->runtime;
	AUTO_FREE bool *is_fair = xcalloc(sightings->len, sizeof(*is_fair));
	struct sample_list kept = { 0 };
	SCOPED(cpu_clock) clock;

	cpu_clock_init(&clock, process->perf, true);
	for (size_t i = 0; i < sightings->len; i++)
		is_fair[i] = ran_through(&process->perf, sightings->items[i].time_ns) &&
			     is_on_time(sightings, i);
	for (size_t i = 0; i < sightings->len; i++)
		if (is_fair[i] || !has_stand_in(sightings, is_fair, i, &clock))
			vec_push(&kept, sightings->items[i]);
	vec_fini(sightings);
	*sightings = kept;
}

void preempted_lines_fini(struct preempted_lines *lines)
{
	vec_fini(&lines->by_frame);
}

/* The samples of one thread from when a stack was first seen until the next one was. */
struct stay {
	size_t end; /* an index */
	uint64_t count;
	struct line_evidence *line;
	struct sample_list perf; /* of the thread */
};

static struct stay stay_at(struct preempted_lines *lines, const struct merge_process *process,
			   size_t start)
{
	const struct sample *samples = process->runtime.items, *first = &samples[start];
	struct stack stack = catalog_stack(lines->cat, first->stack);
	frame_id leaf = stack.depth ? stack.frames[stack.depth - 1] : 0;
	struct stay stay = { .end = start,
			     .line = vec_at(&lines->by_frame, leaf),
			     .perf = sample_list_of_thread(&process->perf, first->tid) };

	while (stay.end < process->runtime.len && samples[stay.end].tid == first->tid &&
	       samples[stay.end].stack == first->stack)
		stay.count = number_add(stay.count, samples[stay.end++].count);
	return stay;
}

static double chance_of_running(const struct sample_list *perf, int64_t time_ns)
{
	int running = 0;

	for (int i = 1; i <= PROBES_PER_SIDE; i++)
		running += ran_through(perf, time_ns - i * PROBE_STEP_NS) +
			   ran_through(perf, time_ns + i * PROBE_STEP_NS);
	return running / (2.0 * PROBES_PER_SIDE);
}

void preempted_lines_learn(struct preempted_lines *lines, struct merge_process *process)
{
	sample_list_sort_by_thread(&process->perf);
	sample_list_sort_by_thread(&process->runtime);
	for (size_t start = 0; start < process->runtime.len;) {
		struct stay stay = stay_at(lines, process, start);
		int64_t time_ns = process->runtime.items[start].time_ns;
		double running = ran_through(&stay.perf, time_ns);
		double expected = chance_of_running(&stay.perf, time_ns);

		stay.line->running += running;
		stay.line->expected += expected;
		lines->all.running += running;
		lines->all.expected += expected;
		start = stay.end;
	}
	sample_list_sort_by_time(&process->perf);
	sample_list_sort_by_time(&process->runtime);
}

/*
 * The other lines are the control. Where the profiler shares the thread's CPU, or its times are
 * off, no line is found running, and that says nothing of this one.
 */
static bool is_favoured(const struct preempted_lines *lines, const struct line_evidence *line)
{
	double others_running = lines->all.running - line->running;
	double others_expected = lines->all.expected - line->expected;
	double expected =
		line->expected * others_running / MAX(others_expected, others_running + 1);

	return line->running < FAVOURED_RATIO * expected &&
	       expected - line->running > FAVOURED_DEVIATIONS * sqrt(expected);
}

void preempted_lines_remove(struct preempted_lines *lines, struct merge_process *process)
{
	struct sample *samples = process->runtime.items;
	bool follows_kept = false;
	size_t kept = 0;

	sample_list_sort_by_thread(&process->perf);
	sample_list_sort_by_thread(&process->runtime);
	for (size_t start = 0; start < process->runtime.len;) {
		struct stay stay = stay_at(lines, process, start);
		bool is_false = is_favoured(lines, stay.line) && stay.count <= LONGEST_FALSE_STAY &&
				!ran_through(&stay.perf, samples[start].time_ns);

		/* Never two in a row, so that a stack is left within the join's reach. */
		follows_kept = !(is_false && follows_kept);
		if (follows_kept) {
			memmove(samples + kept, samples + start,
				(stay.end - start) * sizeof(*samples));
			kept += stay.end - start;
		}
		start = stay.end;
	}
	process->runtime.len = kept;
}
