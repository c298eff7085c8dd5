#include "runtime/preempted.h"

#include <math.h>

#include "base/number.h"
#include "runtime/cpu_clock.h"
#include "runtime/join.h"

/* perf can tell whether a thread ran at one moment only if it samples at least this often. */
#define FINE_PERIOD_NS (2 * NS_PER_MS)

/* The profiler may itself take the CPU for this long. */
#define SIGHTING_NS (400 * NS_PER_US)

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

void preempted_fini(struct preempted *preempted)
{
	vec_fini(&preempted->lines);
}

static bool ran_through(const struct sample_list *perf, int64_t time_ns)
{
	size_t next = sample_list_seek(perf, time_ns);

	if (!next || next == perf->len || perf->items[next].weight > FINE_PERIOD_NS)
		return false;
	return perf->items[next].time_ns - perf->items[next - 1].time_ns <=
	       (int64_t)perf->items[next].weight + SIGHTING_NS;
}

static double chance_of_running(const struct sample_list *perf, int64_t time_ns)
{
	int running = 0;

	for (int i = 1; i <= PROBES_PER_SIDE; i++)
		running += ran_through(perf, time_ns - i * PROBE_STEP_NS) +
			   ran_through(perf, time_ns + i * PROBE_STEP_NS);
	return running / (2.0 * PROBES_PER_SIDE);
}

/* That of the innermost frame with a line: rbspy gives C functions none, and often no name. */
static struct line_evidence *line_of(struct preempted *preempted, const struct sample *sighting)
{
	struct stack stack = catalog_stack(preempted->cat, sighting->stack);

	while (stack.depth > 1 &&
	       !catalog_frame(preempted->cat, stack.frames[stack.depth - 1])->line)
		stack.depth--;
	return vec_at(&preempted->lines, stack.depth ? stack.frames[stack.depth - 1] : 0);
}

static void add_evidence(struct preempted *preempted, const struct sample *sighting, bool is_fair,
			 const struct sample_list *perf)
{
	struct line_evidence *line = line_of(preempted, sighting);
	double chance = chance_of_running(perf, sighting->time_ns);

	line->fair += is_fair;
	line->expected += chance;
	preempted->all.fair += is_fair;
	preempted->all.expected += chance;
}

/*
 * The other lines are the control. Where the profiler shares the thread's CPU, or its times are
 * off, no line is found running, and that says nothing of this one.
 */
static bool is_favoured(struct preempted *preempted, const struct sample *sighting)
{
	const struct line_evidence *line = line_of(preempted, sighting);
	double others_fair = preempted->all.fair - line->fair;
	double others_expected = preempted->all.expected - line->expected;
	double expected = line->expected * others_fair / MAX(others_expected, others_fair + 1);

	return line->fair < FAVOURED_RATIO * expected &&
	       expected - line->fair > FAVOURED_DEVIATIONS * sqrt(expected);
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

static bool is_fair(const struct merge_process *process, size_t index)
{
	return ran_through(&process->perf, process->runtime.items[index].time_ns) &&
	       is_on_time(&process->runtime, index);
}

static bool is_followed_at_once(const struct sample *sighting)
{
	return (uint64_t)(sighting[1].time_ns - sighting->time_ns) / 2 < sighting->weight;
}

/* Next to a sleep, a sighting may be of a burst that was too short for perf to confirm. */
static bool is_amid_work(const struct sample_list *sightings, size_t index)
{
	return index && index + 1 < sightings->len &&
	       is_followed_at_once(&sightings->items[index - 1]) &&
	       is_followed_at_once(&sightings->items[index]);
}

void preempted_learn_sightings(struct preempted *preempted, const struct merge_process *process)
{
	for (size_t i = 0; i < process->runtime.len; i++)
		if (is_amid_work(&process->runtime, i))
			add_evidence(preempted, &process->runtime.items[i], is_fair(process, i),
				     &process->perf);
}

void preempted_remove_sightings(struct preempted *preempted, struct merge_process *process)
{
	struct sample_list kept = { 0 };
	SCOPED(cpu_clock) clock;

	cpu_clock_init(&clock, process->perf, true);
	for (size_t i = 0; i < process->runtime.len; i++) {
		const struct sample *sighting = &process->runtime.items[i];
		bool has_stand_in =
			kept.len && cpu_clock_sampled(&clock, kept.items[kept.len - 1].time_ns,
						      sighting->time_ns) < JOIN_REACH_NS;

		if (!has_stand_in || !is_favoured(preempted, sighting) ||
		    !is_amid_work(&process->runtime, i) || is_fair(process, i))
			vec_push(&kept, *sighting);
	}
	vec_fini(&process->runtime);
	process->runtime = kept;
}

/* A stay is the samples of one thread from when a stack was first seen until the next one was. */
static struct sample_list stay_at(const struct sample_list *list, size_t start)
{
	struct sample *first = &list->items[start];
	size_t len = 1;

	while (start + len < list->len && first[len].tid == first->tid &&
	       first[len].stack == first->stack)
		len++;
	return (struct sample_list){ .items = first, .len = len };
}

void preempted_learn_stays(struct preempted *preempted, struct merge_process *process)
{
	sample_list_sort_by_thread(&process->perf);
	sample_list_sort_by_thread(&process->runtime);
	for (size_t i = 0; i < process->runtime.len; i += stay_at(&process->runtime, i).len) {
		const struct sample *first = &process->runtime.items[i];
		struct sample_list perf = sample_list_of_thread(&process->perf, first->tid);

		add_evidence(preempted, first, ran_through(&perf, first->time_ns), &perf);
	}
	sample_list_sort_by_time(&process->perf);
	sample_list_sort_by_time(&process->runtime);
}

static bool is_false_stay(struct preempted *preempted, const struct merge_process *process,
			  const struct sample_list *stay)
{
	struct sample_list perf = sample_list_of_thread(&process->perf, stay->items[0].tid);

	return is_favoured(preempted, &stay->items[0]) &&
	       sample_list_totals(stay).count <= LONGEST_FALSE_STAY &&
	       !ran_through(&perf, stay->items[0].time_ns);
}

void preempted_remove_stays(struct preempted *preempted, struct merge_process *process)
{
	struct sample_list kept = { 0 }, stay;
	bool keeps = false;

	sample_list_sort_by_thread(&process->perf);
	sample_list_sort_by_thread(&process->runtime);
	for (size_t i = 0; i < process->runtime.len; i += stay.len) {
		stay = stay_at(&process->runtime, i);
		/* Never two in a row, so that a stack is left within the join's reach. */
		keeps = !keeps || !is_false_stay(preempted, process, &stay);
		for (size_t j = 0; keeps && j < stay.len; j++)
			vec_push(&kept, stay.items[j]);
	}
	vec_fini(&process->runtime);
	process->runtime = kept;
}
