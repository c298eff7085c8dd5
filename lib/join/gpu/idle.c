/*
 * GPU work, CPU samples and waits are sorted by time and swept over once. A gap in a GPU's work
 * lasts until some thread launches more, so it is charged to what that thread did meanwhile: its
 * waits take exactly their part, and its CPU samples share the rest (gaps.c).
 *
 * PyTorch launches the backward pass from a thread of its own, which is parked until the Python
 * thread hands it work. Such a wait explains nothing, so for its length the gap is charged to the
 * other launching threads.
 *
 * Without recorded waits it is not known why a thread had no samples. Then the gap goes to all the
 * launching threads' samples, and failing those to any helper's, such as a data loader's.
 */
#include "join/gpu/idle.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/spool.h"
#include "join/gpu/gaps.h"
#include "stream/event_choice.h"
#include "stream/gpu_names.h"
#include "stream/hosts.h"
#include "stream/origin.h"
#include "stream/wait_reason.h"

/* In place of a moment's device. They sort after it, in this order. */
#define UNSEEN_WORK (UINT32_MAX - 3) /* a time in which a process's work was not recorded */
#define HANDED_OFF (UINT32_MAX - 2)  /* a wait on a lock, with no Python frames */
#define OFF_CPU (UINT32_MAX - 1)     /* any other wait */
#define ON_CPU UINT32_MAX

/* A gap is long if it holds enough sampling periods for their count to measure it. */
#define LONG_GAP_PERIODS 4
#define POOL_PERIODS 1000
#define POOL_AGE_NS (30 * NS_PER_SECOND)

struct moment {
	int64_t time_ns;
	uint64_t length_ns;
	struct actor actor;
	uint32_t host, process;
	uint32_t device; /* or one of the above */
};

/* One process's use of one device. */
struct usage {
	bool is_used;
	uint32_t process;
	int64_t first_start_ns, last_start_ns;
};

struct gpu {
	bool is_used;
	name_id origin;
	int64_t number;
	uint64_t period_ns; /* of its host's CPU samples */
	int64_t busy_until_ns;
	int64_t wanted_until_ns;   /* the last start of the processes that have begun to use it */
	int64_t first_ns, last_ns; /* the starts of its first and last work */
	int64_t unseen_until_ns, pool_start_ns;
	uint64_t busy_ns, idle_ns, unseen_ns;
	VEC(struct moment) samples; /* since busy_until_ns */
	VEC(struct moment) waits;   /* of its launching threads, that end after that */
	struct gaps alone;	    /* a long gap */
	struct gaps pool;	    /* short ones */
};

struct process {
	bool uses_gpu, has_waits, runs_python;
};

struct wait_stack {
	bool is_known, was_seen, has_python, is_on_lock;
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
	VEC(struct wait_stack) wait_stacks; /* by stack */
	name_id checked_origin;
	bool saw_cpu_time, saw_other_clock;
	VEC(int64_t) cuts_ns;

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
		vec_fini(&gpu->samples);
		vec_fini(&gpu->waits);
		gaps_fini(&gpu->alone);
		gaps_fini(&gpu->pool);
	}
	vec_for_each(&idle->by_host, host)
		vec_fini(&host->gpus);
	gaps_output_fini(&idle->output);
	hosts_fini(&idle->hosts);
	duplicates_fini(&idle->duplicates);
	spool_free(idle->moments);
	vec_fini(&idle->cuts_ns);
	vec_fini(&idle->usages);
	vec_fini(&idle->processes);
	map_fini(&idle->device_threads);
	free(idle->gpu_of_device);
	vec_fini(&idle->gpus);
	vec_fini(&idle->by_host);
	vec_fini(&idle->wait_stacks);
	map_fini(&idle->gpu_threads);
	map_fini(&idle->gpu_processes);
	free(idle);
}

void idle_cut_at(struct idle *idle, int64_t time_ns)
{
	vec_push(&idle->cuts_ns, time_ns);
}

static void note_work(struct idle *idle, const struct record *rec, struct moment *moment)
{
	moment->device =
		hosts_device(&idle->hosts, rec->origin, rec->sample.pid, rec->sample.device);

	struct usage *usage = vec_at(&idle->usages, moment->device);

	*usage = (struct usage){ true, moment->process,
				 usage->is_used ? MIN(usage->first_start_ns, moment->time_ns)
						: moment->time_ns,
				 MAX(usage->last_start_ns, moment->time_ns) };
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

static struct wait_stack examine_wait(const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);
	struct wait_stack found = { .is_known = true, .was_seen = stack.depth };

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(cat, stack.frames[i]);
		struct slice symbol = catalog_name(cat, frame->symbol);

		found.was_seen &= !slice_equal(symbol, SLICE(MARKER_UNSAMPLED));
		found.has_python |= !!(frame->flags & FRAME_PYTHON);
		found.is_on_lock = slice_equal(symbol, SLICE(WAIT_LOCK));
	}
	return found;
}

/* Says whether the wait can explain a gap. An unseen one is a total, and not at its own time. */
static bool note_wait(struct idle *idle, const struct sample *sample, struct moment *moment)
{
	struct wait_stack *stack = vec_at(&idle->wait_stacks, sample->stack);
	struct process *process = vec_at(&idle->processes, moment->process);

	if (!stack->is_known)
		*stack = examine_wait(idle->hosts.cat, sample->stack);
	if (!stack->was_seen || sample->tid == UNKNOWN)
		return false;
	process->has_waits = true;
	process->runs_python |= stack->has_python;
	moment->length_ns = MIN(sample->weight, (uint64_t)sample->time_ns);
	moment->time_ns -= (int64_t)moment->length_ns;
	moment->device = stack->is_on_lock && !stack->has_python ? HANDED_OFF : OFF_CPU;
	return true;
}

static void add_unseen_work(struct idle *idle, const struct record *rec)
{
	const struct range *range = &rec->range;

	if (range->start_ns < 0 || range->end_ns < range->start_ns ||
	    !slice_equal(catalog_name(idle->hosts.cat, range->name), SLICE(MARKER_UNSEEN_GPU_WORK)))
		return;
	spool_add(idle->moments,
		  &(struct moment){ .time_ns = range->start_ns,
				    .length_ns = (uint64_t)(range->end_ns - range->start_ns),
				    .host = hosts_host(&idle->hosts, rec->origin),
				    .process = hosts_process(&idle->hosts, rec->origin, range->pid),
				    .device = UNSEEN_WORK });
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
	enum event_kind kind = catalog_event_kind(idle->hosts.cat, sample->event);

	if (kind == EVENT_KIND_GPU) {
		note_work(idle, rec, &moment);
		vec_at(&idle->gpus, moment.device)->origin = rec->origin;
	} else if (kind == EVENT_KIND_WAIT ? !note_wait(idle, sample, &moment)
					   : !note_cpu_time(idle, rec, &moment)) {
		return;
	}
	spool_add(idle->moments, &moment);
}

static bool is_own_total(const struct catalog *cat, const struct record *rec)
{
	return record_is_total(cat, rec, SLICE(QUANTITY_BUSY)) ||
	       record_is_total(cat, rec, SLICE(QUANTITY_IDLE)) ||
	       record_is_total(cat, rec, SLICE(QUANTITY_UNSEEN));
}

bool idle_add(struct idle *idle, const struct record *rec)
{
	if (rec->kind == RECORD_RANGE)
		add_unseen_work(idle, rec);
	if (rec->kind != RECORD_SAMPLE) {
		hosts_observe(&idle->hosts, rec);
		return !is_own_total(idle->hosts.cat, rec);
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
		const struct usage *usage = &idle->usages.items[device];

		map_put(&idle->gpu_processes, map_key(id, usage->process));
		gpu->first_ns = gpu->is_used ? MIN(gpu->first_ns, usage->first_start_ns)
					     : usage->first_start_ns;
		gpu->pool_start_ns = gpu->first_ns;
		gpu->last_ns = MAX(gpu->last_ns, usage->last_start_ns);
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

static int64_t end_of(const struct moment *moment)
{
	return moment->time_ns + (int64_t)moment->length_ns;
}

static bool launches_on(const struct idle *idle, uint32_t gpu, const struct moment *moment)
{
	return moment->actor.tid != UNKNOWN &&
	       map_get(&idle->gpu_threads, map_key(gpu, (uint32_t)moment->actor.tid));
}

static void sweep_host(struct idle *idle, const struct moment *moment)
{
	struct host *host = vec_at(&idle->by_host, moment->host);

	vec_for_each(&host->gpus, id) {
		struct gpu *gpu = &idle->gpus.items[*id];
		bool is_its_user = map_get(&idle->gpu_processes, map_key(*id, moment->process));

		if (moment->device == UNSEEN_WORK) {
			if (is_its_user)
				gpu->unseen_until_ns = MAX(gpu->unseen_until_ns, end_of(moment));
		} else if (moment->device != ON_CPU) {
			if (end_of(moment) > gpu->busy_until_ns && end_of(moment) > gpu->first_ns &&
			    moment->time_ns < gpu->last_ns && launches_on(idle, *id, moment))
				vec_push(&gpu->waits, *moment);
		} else if (moment->time_ns >= gpu->busy_until_ns &&
			   moment->time_ns < gpu->wanted_until_ns &&
			   (is_its_user || !idle->processes.items[moment->process].uses_gpu)) {
			/* Another GPU's processes are busy with their own. */
			vec_push(&gpu->samples, *moment);
		}
	}
}

static void settle(struct idle *idle, const struct gpu *gpu, struct gaps *gaps)
{
	gaps_settle(gaps, &idle->output, gpu->origin, gpu->number);
}

/* One gap, while it is being shared out. */
struct gap {
	struct idle *idle;
	struct gpu *gpu;
	const struct moment *ended_by;
	int64_t start_ns, end_ns;
	uint64_t rest_ns;
};

static struct gaps *gaps_for(struct gpu *gpu, uint64_t length_ns)
{
	return length_ns / LONG_GAP_PERIODS >= gpu->period_ns ? &gpu->alone : &gpu->pool;
}

static bool is_of_launcher(const struct gap *gap, const struct moment *moment)
{
	return moment->actor.tid == gap->ended_by->actor.tid;
}

static bool is_handed_off(const struct gap *gap, const struct moment *wait)
{
	return wait->device == HANDED_OFF && gap->idle->processes.items[wait->process].runs_python;
}

static void charge_wait(struct gap *gap, const struct moment *wait, const struct moment *during)
{
	int64_t start_ns = MAX(gap->start_ns, MAX(wait->time_ns, during->time_ns));
	int64_t end_ns = MIN(gap->end_ns, MIN(end_of(wait), end_of(during)));

	if (end_ns <= start_ns)
		return;

	/* A short wait that stands for unseen ones too may reach back over another. */
	uint64_t length_ns = MIN((uint64_t)(end_ns - start_ns), gap->rest_ns);

	gaps_add_wait(gaps_for(gap->gpu, (uint64_t)(gap->end_ns - gap->start_ns)), &wait->actor,
		      start_ns, length_ns);
	gap->rest_ns -= length_ns;
}

static void charge_waits(struct gap *gap)
{
	vec_for_each(&gap->gpu->waits, wait) {
		if (!is_of_launcher(gap, wait))
			continue;
		if (!is_handed_off(gap, wait)) {
			charge_wait(gap, wait, wait);
			continue;
		}
		vec_for_each(&gap->gpu->waits, other)
			if (!is_of_launcher(gap, other) && !is_handed_off(gap, other))
				charge_wait(gap, other, wait);
	}
}

static bool had_handed_off(const struct gap *gap, int64_t time_ns)
{
	vec_for_each(&gap->gpu->waits, wait)
		if (is_of_launcher(gap, wait) && is_handed_off(gap, wait) &&
		    wait->time_ns <= time_ns && time_ns < end_of(wait))
			return true;
	return false;
}

static void charge_samples(const struct gap *gap, struct gaps *gaps)
{
	const struct idle *idle = gap->idle;
	bool has_waits = idle->processes.items[gap->ended_by->process].has_waits &&
			 gap->ended_by->actor.tid != UNKNOWN;

	vec_for_each(&gap->gpu->samples, sample) {
		bool launches = launches_on(idle, (uint32_t)(gap->gpu - idle->gpus.items), sample);

		if (sample->time_ns < gap->start_ns || sample->time_ns >= gap->end_ns)
			continue;
		if (!has_waits || is_of_launcher(gap, sample) ||
		    (launches && had_handed_off(gap, sample->time_ns)))
			gaps_add_sample(gaps, &sample->actor, sample->time_ns, sample->length_ns,
					launches ? TIER_LAUNCHERS : TIER_OTHERS);
	}
}

/* The first cut after @from_ns, or @to_ns if that is sooner. */
static int64_t next_cut(const struct idle *idle, int64_t from_ns, int64_t to_ns)
{
	vec_for_each(&idle->cuts_ns, cut_ns)
		if (*cut_ns > from_ns)
			to_ns = MIN(to_ns, *cut_ns);
	return to_ns;
}

static void start_pool(struct idle *idle, struct gpu *gpu, int64_t time_ns)
{
	settle(idle, gpu, &gpu->pool);
	gpu->pool_start_ns = time_ns;
}

static void charge_gap(struct gap gap)
{
	struct idle *idle = gap.idle;
	struct gpu *gpu = gap.gpu;

	if (next_cut(idle, gpu->pool_start_ns, INT64_MAX) <= gap.start_ns)
		start_pool(idle, gpu, gap.start_ns);
	charge_waits(&gap);

	struct gaps *gaps = gaps_for(gpu, gap.rest_ns);

	gaps_add_rest(gaps, &gap.ended_by->actor, gap.start_ns, gap.rest_ns);
	charge_samples(&gap, gaps);
	if (gpu->alone.waits_ns || gpu->alone.rest_ns)
		settle(idle, gpu, &gpu->alone);
	/* A pool that fills slowly is not kept for long, as its claims grow by the second. */
	if (gpu->pool.rest_ns / POOL_PERIODS >= gpu->period_ns ||
	    gap.end_ns - gpu->pool_start_ns >= POOL_AGE_NS)
		start_pool(idle, gpu, gap.end_ns);
}

static void close_gap(struct idle *idle, struct gpu *gpu, const struct moment *work)
{
	uint64_t length_ns = (uint64_t)(work->time_ns - gpu->busy_until_ns);

	if (gpu->unseen_until_ns > gpu->busy_until_ns) {
		gpu->unseen_ns += length_ns;
		return;
	}
	gpu->idle_ns += length_ns;
	for (int64_t start_ns = gpu->busy_until_ns, end_ns; start_ns < work->time_ns;
	     start_ns = end_ns) {
		end_ns = next_cut(idle, start_ns, work->time_ns);
		charge_gap((struct gap){ idle, gpu, work, start_ns, end_ns,
					 (uint64_t)(end_ns - start_ns) });
	}
}

static void forget_past(struct gpu *gpu)
{
	size_t kept = 0;

	vec_for_each(&gpu->waits, wait)
		if (end_of(wait) > gpu->busy_until_ns)
			gpu->waits.items[kept++] = *wait;
	gpu->waits.len = kept;
	gpu->samples.len = 0;
}

static void sweep_work(struct idle *idle, const struct moment *work)
{
	struct gpu *gpu = &idle->gpus.items[idle->gpu_of_device[work->device]];
	int64_t end_ns = end_of(work);

	/* Between one program's last work and the next one's first, nobody waits for anything. */
	if (work->time_ns > gpu->busy_until_ns && work->time_ns <= gpu->wanted_until_ns)
		close_gap(idle, gpu, work);
	if (end_ns > gpu->busy_until_ns) {
		gpu->busy_ns += (uint64_t)(end_ns - MAX(work->time_ns, gpu->busy_until_ns));
		gpu->busy_until_ns = end_ns;
		forget_past(gpu);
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

	if (!idle_ns && idle->usages.len && !idle->cuts_ns.len)
		sink_note(out, "the GPU was never idle between its first work and its last");
	else if (idle_ns && !idle->saw_cpu_time)
		sink_note(out, "there are no timed CPU samples on cpu-clock or task-clock, so GPU "
			       "idle time that was not spent waiting is shown under the launches "
			       "that ended it");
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
		if (moment->device >= UNSEEN_WORK)
			sweep_host(idle, moment);
		else
			sweep_work(idle, moment);
	}
	if (!spool_ok(idle->moments, err))
		return false;
	vec_for_each(&idle->gpus, gpu) {
		if (!gpu->is_used)
			continue;
		settle(idle, gpu, &gpu->pool);
		emit_total(idle->output.sink, gpu, QUANTITY_BUSY, gpu->busy_ns);
		emit_total(idle->output.sink, gpu, QUANTITY_IDLE, gpu->idle_ns);
		if (gpu->unseen_ns)
			emit_total(idle->output.sink, gpu, QUANTITY_UNSEEN, gpu->unseen_ns);
		idle_ns = number_add(idle_ns, gpu->idle_ns);
	}
	explain(idle, idle_ns);
	return true;
}
