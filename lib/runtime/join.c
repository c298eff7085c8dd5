#include "runtime/join.h"

#include "base/number.h"
#include "runtime/cpu_clock.h"
#include "runtime/source.h"

/* A slow profiler's sightings reach further. */
#define REACH_PERIODS 10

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
	size_t after = sample_list_seek(samples, time_ns);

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

	if (cpu_ns > JOIN_REACH_NS &&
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

static struct sample_list sightings_of_thread(const struct merge_process *process, int64_t tid)
{
	struct sample_list own =
		sample_list_of_thread(&process->runtime, tid == UNKNOWN ? process->pid : tid);

	return own.len ? own : sample_list_of_thread(&process->runtime, UNKNOWN);
}

uint64_t join_process(struct merge_process *process, struct grafter *grafter, frame_id unseen,
		      struct sink *sink)
{
	uint64_t unseen_weight = 0;

	sample_list_sort_by_thread(&process->perf);
	sample_list_sort_by_thread(&process->runtime);
	for (size_t done = 0; done < process->perf.len;) {
		int64_t tid = process->perf.items[done].tid;
		struct sample_list samples = sample_list_of_thread(&process->perf, tid);
		struct sample_list sightings = sightings_of_thread(process, tid);
		SCOPED(cpu_clock) clock;

		cpu_clock_init(&clock, samples, process->perf_in_ns);
		vec_for_each(&samples, sample) {
			const struct sample *sighting = find_sighting(&sightings, sample, &clock);
			struct sample joined = *sample;

			if (sighting) {
				joined.stack =
					graft_stacks(grafter, sighting->stack, sample->stack);
			} else if (sightings.len) {
				joined.stack = graft_mark(grafter, unseen, sample->stack);
				unseen_weight = number_add(unseen_weight, sample->weight);
			}
			sample_put(sink, process->perf_origin, &joined);
		}
		done += samples.len;
	}
	return unseen_weight;
}
