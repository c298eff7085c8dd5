#include "join/merge/join.h"

#include "base/number.h"
#include "import/stacks/journal.h"
#include "import/stacks/looks.h"
#include "import/stacks/source.h"
#include "join/merge/cpu_clock.h"
#include "join/merge/rematch.h"

/*
 * How much CPU time may lie between a sample and its sighting. It has to bridge the time that a
 * profiler takes to attach, and the longest of py-spy's random gaps.
 */
#define REACH_NS (100 * NS_PER_MS)

/* A slow profiler's sightings reach further. */
#define REACH_PERIODS 10

/* perfrec may not know whose the sightings of such a thread are. */
#define BRIEF_THREAD_NS (3 * JOURNAL_POLL_NS)

/* A sighting that stands for several in a row lasts until the last of them. */
static int64_t end_of(const struct sample *sighting)
{
	uint64_t lasted_ns = sighting->weight - sighting->weight / MAX(sighting->count, 1);

	return sighting->time_ns +
	       (int64_t)MIN(lasted_ns, (uint64_t)(MAX_TIME_NS - MAX(sighting->time_ns, 0)));
}

/* An exec shows as a new name. The samples on its other side are of another program. */
static bool has_exec_between(const struct sample_list *samples, const struct sample *sample,
			     int64_t time_ns)
{
	/* A stack that was read just before the exec can be dated just after it. */
	size_t after = sample_list_seek(samples, time_ns - LOOK_LATE_NOTE_NS);

	return samples->items[after ? after - 1 : 0].comm != sample->comm;
}

struct nearest {
	const struct sample *sighting;
	int64_t cpu_ns, wall_ns;
};

static void consider(struct nearest *nearest, const struct sample *sighting,
		     const struct sample *sample, const struct cpu_clock *clock)
{
	int64_t time_ns = MAX(sighting->time_ns, MIN(end_of(sighting), sample->time_ns));
	int64_t wall_ns = llabs(time_ns - sample->time_ns);
	int64_t cpu_ns =
		llabs(cpu_clock_read(clock, time_ns) - cpu_clock_read(clock, sample->time_ns));

	if (cpu_ns > REACH_NS &&
	    (uint64_t)cpu_ns / REACH_PERIODS > sighting->weight / MAX(sighting->count, 1))
		return;
	if (has_exec_between(&clock->samples, sample, time_ns))
		return;
	if (!nearest->sighting || cpu_ns < nearest->cpu_ns ||
	    (cpu_ns == nearest->cpu_ns && wall_ns < nearest->wall_ns))
		*nearest = (struct nearest){ sighting, cpu_ns, wall_ns };
}

static const struct sample *find_sighting(const struct sample_list *sightings,
					  const struct sample *sample,
					  const struct cpu_clock *clock)
{
	size_t next = sample_list_seek(sightings, sample->time_ns + 1);
	struct nearest nearest = { 0 };

	if (next)
		consider(&nearest, &sightings->items[next - 1], sample, clock);
	if (next < sightings->len)
		consider(&nearest, &sightings->items[next], sample, clock);
	return nearest.sighting;
}

static struct sample_list sightings_of_thread(const struct merge_process *process,
					      const struct sample_list *samples)
{
	int64_t tid = samples->items[0].tid;
	int64_t born_ns = samples->items[0].time_ns;
	int64_t ended_ns = samples->items[samples->len - 1].time_ns;
	struct sample_list own =
		sample_list_of_thread(&process->runtime, tid == UNKNOWN ? process->pid : tid);
	struct sample_list unowned = sample_list_of_thread(&process->runtime, UNKNOWN);

	if (own.len || !process->has_known_threads)
		return own.len ? own : unowned;
	if (ended_ns - born_ns > BRIEF_THREAD_NS)
		return own;

	size_t first = sample_list_seek(&unowned, born_ns);

	return (struct sample_list){ .items = unowned.items + first,
				     .len = sample_list_seek(&unowned, ended_ns + 1) - first };
}

/* Those are of a thread that was waiting for a CPU. */
static void remove_weightless(struct sample_list *sightings)
{
	size_t kept = 0;

	vec_for_each(sightings, sighting)
		if (sighting->weight)
			sightings->items[kept++] = *sighting;
	if (kept)
		sightings->len = kept;
}

void join_prepare(struct joiner *joiner, struct merge_process *process)
{
	remove_weightless(&process->runtime);
	sample_list_sort_by_thread(&process->perf);
	sample_list_sort_by_thread(&process->runtime);
	for (size_t done = 0; done < process->perf.len;) {
		int64_t tid = process->perf.items[done].tid;
		struct sample_list samples = sample_list_of_thread(&process->perf, tid);
		struct sample_list sightings = sightings_of_thread(process, &samples);

		affinity_learn(&joiner->affinity, &samples, &sightings);
		done += samples.len;
	}
}

/*
 * Before the profiler attached, a forked worker was mostly at the line where it was first seen, but
 * a new interpreter was starting up. So those samples must be in functions that the line runs
 * later.
 */
static void unmatch_start_up(struct affinity *affinity, const struct cpu_clock *clock,
			     const struct sample *first, const struct sample **matches)
{
	const struct sample_list *samples = &clock->samples;
	size_t early = sample_list_seek(samples, first->time_ns - DEFAULT_PERIOD_NS);
	uint32_t line = affinity_line(affinity, first->stack);
	SCOPED(map) functions = { 0 };

	for (size_t i = early; early && i < samples->len; i++)
		if (matches[i] && affinity_line(affinity, matches[i]->stack) == line)
			map_put(&functions, affinity_function(affinity, samples->items[i].stack));
	for (size_t i = 0; functions.len && i < early; i++)
		if (!map_get(&functions, affinity_function(affinity, samples->items[i].stack)))
			matches[i] = NULL;
}

static uint64_t join_thread(struct joiner *joiner, const struct merge_process *process,
			    struct sample_list samples, frame_id unseen)
{
	struct sample_list sightings = sightings_of_thread(process, &samples);
	AUTO_FREE const struct sample **matches = xcalloc(samples.len, sizeof(struct sample *));
	SCOPED(cpu_clock) clock;
	uint64_t unseen_weight = 0;

	cpu_clock_init(&clock, samples, process->perf_in_ns);
	for (size_t i = 0; i < samples.len; i++)
		matches[i] = find_sighting(&sightings, &samples.items[i], &clock);
	if (sightings.len) {
		unmatch_start_up(&joiner->affinity, &clock, sightings.items, matches);
		rematch_thread(&joiner->affinity, &clock, matches);
	}
	for (size_t i = 0; i < samples.len; i++) {
		struct sample joined = samples.items[i];

		if (matches[i]) {
			joined.stack =
				graft_stacks(joiner->grafter, matches[i]->stack, joined.stack);
		} else if (sightings.len) {
			joined.stack = graft_mark(joiner->grafter, unseen, joined.stack);
			unseen_weight = number_add(unseen_weight, joined.weight);
		} else if (graft_is_interpreting(joiner->grafter, joined.stack)) {
			unseen_weight = number_add(unseen_weight, joined.weight);
		}
		sample_put(joiner->out, process->perf_origin, &joined);
	}
	return unseen_weight;
}

uint64_t join_process(struct joiner *joiner, const struct merge_process *process, frame_id unseen)
{
	uint64_t unseen_weight = 0;

	for (size_t done = 0; done < process->perf.len;) {
		struct sample_list samples =
			sample_list_of_thread(&process->perf, process->perf.items[done].tid);

		unseen_weight =
			number_add(unseen_weight, join_thread(joiner, process, samples, unseen));
		done += samples.len;
	}
	return unseen_weight;
}
