/*
 * Sorts samples by time and sweeps over them, finding the gaps in each GPU's work and the CPU
 * samples that fall in them. gaps.c shares the time out.
 */
#include "join/gpu/idle.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/spool.h"
#include "join/gpu/gaps.h"
#include "stream/event_choice.h"
#include "stream/hosts.h"
#include "stream/origin.h"

#define ON_CPU UINT32_MAX

/* A gap is long if it holds enough sampling periods for their count to measure it. */
#define LONG_GAP_PERIODS 4
#define POOL_PERIODS 1000

struct moment {
	int64_t time_ns;
	uint64_t length_ns;
	struct actor actor;
	uint32_t host, process;
	uint32_t device; /* or ON_CPU */
};

/* One process's use of one device. */
struct usage {
	bool is_used;
	uint32_t process;
	int64_t last_start_ns;
};

struct gpu {
	bool is_used;
	name_id origin;
	int64_t number;
	uint64_t period_ns; /* of its host's CPU samples */
	int64_t busy_until_ns;
	int64_t wanted_until_ns; /* the last start of the processes that have begun to use it */
	uint64_t busy_ns, idle_ns;
	struct gaps open; /* since busy_until_ns */
	struct gaps pool; /* of short gaps */
};

struct process {
	bool uses_gpu;
};

struct host {
	VEC(uint32_t) gpus;
	double cpu_ns, cpu_ns_squared; /* summed over its CPU samples */
};

struct idle {
	struct gaps_output output;
	struct hosts hosts;
	struct spool *moments;
	struct duplicates duplicates;
	VEC(struct usage) usages;      /* by device */
	VEC(struct process) processes; /* by process */
	struct map device_threads;     /* the set of device and launching thread */
	VEC(struct host) by_host;
	name_id checked_origin;
	bool saw_cpu_time, saw_other_clock;

	/* For the sweep. A GPU goes by the number of its first device. */
	uint32_t *gpu_of_device;
	VEC(struct gpu) gpus;
	struct map gpu_threads, gpu_processes; /* sets, like device_threads */
};

/*
 * Work comes first, so that a sample at its very start is not in a gap. Ties are broken so that
 * where the rounding falls does not depend on what else is being sorted.
 */
static int moment_order(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return COMPARE(a->time_ns, b->time_ns);
	return COMPARE(a->device, b->device) ?: COMPARE(a->length_ns, b->length_ns);
}

struct idle *idle_new(struct sink *out)
{
	struct idle *idle = xmalloc(sizeof(*idle));

	*idle = (struct idle){
		.hosts = { .cat = out->cat },
		.moments = spool_new(sizeof(struct moment), moment_order),
	};
	gaps_output_init(&idle->output, out);
	return idle;
}

void idle_free(struct idle *idle)
{
	if (!idle)
		return;
	vec_for_each(&idle->gpus, gpu) {
		gaps_fini(&gpu->open);
		gaps_fini(&gpu->pool);
	}
	vec_for_each(&idle->by_host, host)
		vec_fini(&host->gpus);
	gaps_output_fini(&idle->output);
	hosts_fini(&idle->hosts);
	duplicates_fini(&idle->duplicates);
	spool_free(idle->moments);
	vec_fini(&idle->usages);
	vec_fini(&idle->processes);
	map_fini(&idle->device_threads);
	free(idle->gpu_of_device);
	vec_fini(&idle->gpus);
	vec_fini(&idle->by_host);
	map_fini(&idle->gpu_threads);
	map_fini(&idle->gpu_processes);
	free(idle);
}

static void note_work(struct idle *idle, const struct record *rec, struct moment *moment)
{
	moment->device =
		hosts_device(&idle->hosts, rec->origin, rec->sample.pid, rec->sample.device);

	struct usage *usage = vec_at(&idle->usages, moment->device);

	*usage =
		(struct usage){ true, moment->process, MAX(usage->last_start_ns, moment->time_ns) };
	vec_at(&idle->processes, moment->process)->uses_gpu = true;
	if (rec->sample.tid != UNKNOWN)
		map_put(&idle->device_threads, map_key(moment->device, (uint32_t)rec->sample.tid));
}

static void check_clock(struct idle *idle, name_id origin)
{
	struct catalog *cat = idle->hosts.cat;
	name_id clock = origin_get(cat, origin, "clock");

	idle->checked_origin = origin;
	if (clock && !slice_equal(catalog_name(cat, clock), SLICE("monotonic")))
		idle->saw_other_clock = true;
}

/* Says whether the sample stands for time on a CPU. Process 0 is the kernel's idle loop. */
static bool note_cpu_time(struct idle *idle, const struct record *rec, const struct moment *moment)
{
	const struct sample *sample = &rec->sample;
	struct host *host = vec_at(&idle->by_host, moment->host);

	(void)vec_at(&idle->processes, moment->process);
	if (!catalog_event_is_cpu_time(idle->hosts.cat, sample->event) || sample->pid == 0 ||
	    !sample->weight || duplicates_check(&idle->duplicates, idle->hosts.cat, rec))
		return false;
	if (rec->origin != idle->checked_origin)
		check_clock(idle, rec->origin);
	idle->saw_cpu_time = true;
	host->cpu_ns += (double)sample->weight;
	host->cpu_ns_squared += (double)sample->weight * (double)sample->weight;
	return true;
}

static void add_sample(struct idle *idle, const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	struct moment moment = {
		.time_ns = sample->time_ns,
		.length_ns = MIN(sample->weight, (uint64_t)(INT64_MAX - sample->time_ns)),
		.actor = { sample->pid, sample->tid, sample->stack, sample->comm },
		.host = hosts_host(&idle->hosts, rec->origin),
		.process = hosts_process(&idle->hosts, rec->origin, sample->pid),
		.device = ON_CPU,
	};

	if (catalog_event_kind(idle->hosts.cat, sample->event) == EVENT_KIND_GPU) {
		note_work(idle, rec, &moment);
		vec_at(&idle->gpus, moment.device)->origin = rec->origin;
	} else if (!note_cpu_time(idle, rec, &moment)) {
		return;
	}
	spool_add(idle->moments, &moment);
}

static bool is_total(const struct catalog *cat, const struct counter *counter)
{
	struct slice quantity = catalog_name(cat, counter->quantity);

	return counter->time_ns == UNKNOWN &&
	       (slice_equal(quantity, SLICE("busy")) || slice_equal(quantity, SLICE("idle")));
}

bool idle_add(struct idle *idle, const struct record *rec)
{
	if (rec->kind != RECORD_SAMPLE) {
		hosts_observe(&idle->hosts, rec);
		return rec->kind != RECORD_COUNTER || !is_total(idle->hosts.cat, &rec->counter);
	}
	if (rec->sample.event == idle->output.event)
		return false;
	if (rec->sample.time_ns >= 0)
		add_sample(idle, rec);
	return true;
}

/* The rate can change during a run. This mean is the period that most of the time had. */
static uint64_t period_ns_of(const struct host *host)
{
	double period_ns = host->cpu_ns > 0 ? host->cpu_ns_squared / host->cpu_ns : NS_PER_MS;

	return (uint64_t)MIN(period_ns, NS_PER_SECOND);
}

/* Now that every label is in, finds which devices are one GPU, and who uses it. */
static void find_gpus(struct idle *idle)
{
	size_t position = 0;

	idle->gpu_of_device = hosts_match_devices(&idle->hosts);
	for (uint32_t device = 0; device < idle->usages.len; device++) {
		if (!idle->usages.items[device].is_used)
			continue;

		const struct device *found = hosts_device_at(&idle->hosts, device);
		uint32_t id = idle->gpu_of_device[device];
		name_id origin = idle->gpus.items[device].origin;
		struct gpu *gpu = vec_at(&idle->gpus, id);
		struct host *host = vec_at(&idle->by_host, (size_t)found->host);

		map_put(&idle->gpu_processes, map_key(id, idle->usages.items[device].process));
		if (gpu->is_used)
			continue;
		gpu->is_used = true;
		gpu->origin = origin;
		gpu->number = found->number;
		gpu->period_ns = period_ns_of(host);
		gpu->wanted_until_ns = -1;
		vec_push(&host->gpus, id);
	}
	for (const struct map_entry *entry; (entry = map_next(&idle->device_threads, &position));)
		map_put(&idle->gpu_threads,
			map_key(idle->gpu_of_device[entry->key >> 32], (uint32_t)entry->key));
}

/* Another GPU's processes are busy with their own, but one with none may be a data loader. */
static void sweep_cpu(struct idle *idle, const struct moment *sample)
{
	struct host *host = vec_at(&idle->by_host, sample->host);

	vec_for_each(&host->gpus, id) {
		struct gpu *gpu = &idle->gpus.items[*id];

		if (sample->time_ns < gpu->busy_until_ns || sample->time_ns >= gpu->wanted_until_ns)
			continue;
		if (idle->processes.items[sample->process].uses_gpu &&
		    !map_get(&idle->gpu_processes, map_key(*id, sample->process)))
			continue;

		bool launches =
			sample->actor.tid != UNKNOWN &&
			map_get(&idle->gpu_threads, map_key(*id, (uint32_t)sample->actor.tid));

		gaps_add_sample(&gpu->open, &sample->actor, sample->time_ns, sample->length_ns,
				launches ? TIER_LAUNCHERS : TIER_OTHERS);
	}
}

static void settle(struct idle *idle, const struct gpu *gpu, struct gaps *gaps)
{
	gaps_settle(gaps, &idle->output, gpu->origin, gpu->number);
}

static void close_gap(struct idle *idle, struct gpu *gpu, const struct moment *work)
{
	uint64_t length_ns = (uint64_t)(work->time_ns - gpu->busy_until_ns);
	bool is_long = length_ns / LONG_GAP_PERIODS >= gpu->period_ns;
	struct gaps *gaps = is_long ? &gpu->open : &gpu->pool;

	gpu->idle_ns += length_ns;
	gaps_add_gap(gaps, &work->actor, gpu->busy_until_ns, length_ns);
	if (!is_long)
		gaps_move_samples(&gpu->pool, &gpu->open);
	if (is_long || gaps->length_ns / POOL_PERIODS >= gpu->period_ns)
		settle(idle, gpu, gaps);
}

static void sweep_work(struct idle *idle, const struct moment *work)
{
	struct gpu *gpu = &idle->gpus.items[idle->gpu_of_device[work->device]];
	int64_t end_ns = work->time_ns + (int64_t)work->length_ns;

	/* Between one program's last work and the next one's first, nobody waits for anything. */
	if (work->time_ns > gpu->busy_until_ns && work->time_ns <= gpu->wanted_until_ns)
		close_gap(idle, gpu, work);
	if (end_ns > gpu->busy_until_ns) {
		gpu->busy_ns += (uint64_t)(end_ns - MAX(work->time_ns, gpu->busy_until_ns));
		gpu->busy_until_ns = end_ns;
	}
	gpu->wanted_until_ns =
		MAX(gpu->wanted_until_ns, idle->usages.items[work->device].last_start_ns);
}

static void emit_total(struct sink *out, const struct gpu *gpu, const char *quantity, uint64_t ns)
{
	AUTO_FREE char *source =
		gpu->number == UNKNOWN ? xstrdup("gpu") : xasprintf("gpu%" PRId64, gpu->number);
	struct record rec = { .kind = RECORD_COUNTER, .origin = gpu->origin };

	rec.counter = (struct counter){
		.time_ns = UNKNOWN,
		.source = catalog_add_string(out->cat, source),
		.quantity = catalog_add_string(out->cat, quantity),
		.value = (double)ns,
		.unit = catalog_add_string(out->cat, UNIT_NS),
	};
	sink_put(out, &rec);
}

static void explain(const struct idle *idle, uint64_t idle_ns)
{
	struct sink *out = idle->output.sink;

	if (!idle_ns && idle->usages.len)
		sink_note(out, "the GPU was never idle between its first work and its last");
	else if (idle_ns && !idle->saw_cpu_time)
		sink_note(out, "there are no timed CPU samples on cpu-clock or task-clock, so GPU "
			       "idle time is shown under the launches that ended it");
	else if (idle_ns && idle->saw_other_clock)
		sink_note(out,
			  "the CPU samples are not on the GPU's clock, so idle time may be on "
			  "the wrong stacks; record with perfrec or `perf record -k monotonic`");
}

bool idle_finish(struct idle *idle, struct error *err)
{
	uint64_t idle_ns = 0;

	find_gpus(idle);
	spool_rewind(idle->moments);
	for (const struct moment *moment; (moment = spool_next(idle->moments));) {
		if (moment->device == ON_CPU)
			sweep_cpu(idle, moment);
		else
			sweep_work(idle, moment);
	}
	if (!spool_ok(idle->moments, err))
		return false;
	vec_for_each(&idle->gpus, gpu) {
		if (!gpu->is_used)
			continue;
		settle(idle, gpu, &gpu->pool);
		emit_total(idle->output.sink, gpu, "busy", gpu->busy_ns);
		emit_total(idle->output.sink, gpu, "idle", gpu->idle_ns);
		idle_ns = number_add(idle_ns, gpu->idle_ns);
	}
	explain(idle, idle_ns);
	return true;
}
