#include "join/merge/merge.h"

#include <inttypes.h>

#include "base/number.h"
#include "import/stacks/source.h"
#include "join/merge/align.h"
#include "join/merge/inputs.h"
#include "join/merge/join.h"
#include "join/merge/scale.h"
#include "join/merge/waiting.h"
#include "stream/origin.h"

/* A shorter gap in perf's samples is not worth filling, and may only be its period. */
#define SHORTEST_OUTAGE_NS (50 * NS_PER_MS)

/* How far a profiler's CPU time must exceed perf's to show that perf missed part of the run. */
#define TELLING_EXCESS 1.1

#define TELLING_UNSEEN_SHARE 0.1

/* Each is said once, for however many processes. */
enum remark_kind {
	REMARK_UNSCALED,
	REMARK_OUTAGE,
	REMARK_WALL_CLOCK,
	REMARK_NOT_ALIGNED,
	REMARK_CLOCK_ASSUMED,
	REMARK_UNSEEN,
	REMARK_FAILED,
	REMARK_KINDS,
};

static const char *const remark_texts[REMARK_KINDS] = {
	[REMARK_UNSCALED] = "perf has no samples, so the runtime stacks are kept unscaled",
	[REMARK_OUTAGE] = "perf missed part of the run, and the runtime stacks stand in, unscaled",
	[REMARK_WALL_CLOCK] =
		"warning: the runtime samples look like wall-clock time, so time "
		"spent waiting may show as CPU time; a timed format can be joined instead",
	[REMARK_NOT_ALIGNED] =
		"the runtime samples' times do not overlap perf's, so they are scaled "
		"and not joined; record with `perf record -k mono`, or give --offset",
	[REMARK_CLOCK_ASSUMED] = "perf's times are taken to be on this machine's monotonic clock; "
				 "`perf record -k mono` makes sure of it",
	[REMARK_UNSEEN] = "the runtime profiler missed part of the run, which keeps perf's stacks",
	[REMARK_FAILED] = "the runtime profiler failed",
};

struct remark {
	uint64_t processes;
	int64_t first_pid;
	struct buf detail; /* of the first */
};

struct merge {
	const struct merge_options *options;
	struct sink *out;
	struct gathered all;
	struct grafter grafter;
	struct joiner joiner;
	struct remark remarks[REMARK_KINDS];
};

static void merge_fini(struct merge *merge)
{
	gathered_fini(&merge->all);
	grafter_fini(&merge->grafter);
	affinity_fini(&merge->joiner.affinity);
	for (size_t i = 0; i < REMARK_KINDS; i++)
		buf_fini(&merge->remarks[i].detail);
}

static void remark(struct merge *merge, enum remark_kind kind, const struct merge_process *process,
		   struct slice detail)
{
	struct remark *remark = &merge->remarks[kind];

	if (remark->processes++)
		return;
	remark->first_pid = process->pid;
	buf_add(&remark->detail, detail);
}

static void put_remark(struct sink *out, const struct remark *remark, const char *text)
{
	SCOPED(buf) line = { 0 };

	if (remark->first_pid != UNKNOWN)
		buf_printf(&line, "pid %" PRId64, remark->first_pid);
	if (remark->first_pid != UNKNOWN && remark->processes > 1)
		buf_printf(&line, " and %" PRIu64 " more", remark->processes - 1);
	buf_printf(&line, "%s%s", line.len ? ": " : "", text);
	if (remark->detail.len)
		buf_printf(&line, " (%.*s)", SLICE_ARGS(buf_slice(&remark->detail)));
	sink_note(out, "%s", buf_string(&line));
}

static bool measures(struct merge *merge, const struct merge_process *process, struct slice what)
{
	struct catalog *cat = merge->out->cat;

	return slice_equal(
		catalog_name(cat, origin_get(cat, process->runtime_origin, ORIGIN_MEASURES)), what);
}

static void warn_of_wall_clock(struct merge *merge, const struct merge_process *process)
{
	SCOPED(buf) evidence = { 0 };

	if (!measures(merge, process, SLICE(MEASURES_CPU)) &&
	    waiting_is_evident(merge->out->cat, process, &evidence))
		remark(merge, REMARK_WALL_CLOCK, process, buf_slice(&evidence));
}

/* A runtime sample on perf's event. Against cycles or the like, it weighs as perf's mean one. */
static void put_unscaled(struct merge *merge, const struct merge_process *process,
			 struct sample sample)
{
	const struct gathered *all = &merge->all;
	struct catalog *cat = merge->out->cat;

	sample.pid = process->pid;
	sample.event = all->event ?: catalog_add_perf_event(cat, SLICE(EVENT_CPU_CLOCK));
	if (!sample.weight)
		sample.weight = 1; /* no stack that was seen is to vanish */
	else if (!slice_equal(catalog_event_unit(cat, sample.event), SLICE(UNIT_NS)) &&
		 __builtin_mul_overflow(sample.count,
					MAX(1, all->perf.weight / MAX(all->perf.count, 1)),
					&sample.weight))
		sample.weight = UINT64_MAX;
	sample_put(merge->out, process->runtime_origin, &sample);
}

static void keep_runtime(struct merge *merge, const struct merge_process *process,
			 enum remark_kind why)
{
	vec_for_each(&process->runtime, sample)
		put_unscaled(merge, process, *sample);
	if (!process->runtime.len)
		return;
	remark(merge, why, process,
	       process->rate_was_assumed ? SLICE("at 100 Hz, unless `unfold --rate` gave a rate")
					 : SLICE(""));
	warn_of_wall_clock(merge, process);
}

/* Puts the runtime samples from the gaps in which perf reported a loss. */
static void fill_outages(struct merge *merge, struct merge_process *process)
{
	const struct sample_list *perf = &process->perf;
	AUTO_FREE bool *lost_before = xcalloc(perf->len + 1, sizeof(*lost_before));
	size_t kept = 0;

	vec_for_each(&merge->all.losses_ns, time_ns)
		lost_before[*time_ns == UNKNOWN ? perf->len : sample_list_seek(perf, *time_ns)] =
			true;
	vec_for_each(&process->runtime, sample) {
		size_t next = sample_list_seek(perf, sample->time_ns);
		int64_t start_ns =
			next ? perf->items[next - 1].time_ns : process->runtime.items[0].time_ns;
		int64_t end_ns = next < perf->len
					 ? perf->items[next].time_ns
					 : process->runtime.items[process->runtime.len - 1].time_ns;

		if (lost_before[next] && end_ns - start_ns >= SHORTEST_OUTAGE_NS) {
			put_unscaled(merge, process, *sample);
			kept++;
		}
	}
	if (kept)
		remark(merge, REMARK_OUTAGE, process, SLICE(""));
}

static frame_id error_frame(const struct merge *merge, const struct merge_process *process)
{
	struct stack stack = catalog_stack(merge->out->cat, process->errors.items[0].stack);

	return stack.frames[stack.depth - 1];
}

/* Puts the samples on one clock, if they are to be matched by time. */
static void prepare_join(struct merge *merge, struct merge_process *process)
{
	if (merge->options->scale || !sample_list_is_timed(&process->perf) ||
	    !sample_list_is_timed(&process->runtime))
		return;

	enum alignment alignment =
		align_clocks(merge->out->cat, process, merge->options->offset_ns);

	if (alignment == ALIGNMENT_NONE) {
		remark(merge, REMARK_NOT_ALIGNED, process, SLICE(""));
		return;
	}
	if (alignment == ALIGNMENT_ASSUMED)
		remark(merge, REMARK_CLOCK_ASSUMED, process, SLICE(""));
	process->is_aligned = true;
	process->has_known_threads = measures(merge, process, SLICE(MEASURES_CPU));
	fill_outages(merge, process);
	if (measures(merge, process, SLICE(MEASURES_WALL)))
		waiting_remove_sleep(process);
	join_prepare(&merge->joiner, process);
}

static void join(struct merge *merge, struct merge_process *process)
{
	struct catalog *cat = merge->out->cat;
	frame_id unseen = process->errors.len ? error_frame(merge, process)
					      : catalog_add_symbol(cat, SLICE("[no runtime stack]"),
								   FRAME_MARKER);
	uint64_t unseen_weight = join_process(&merge->joiner, process, unseen);

	if ((double)unseen_weight >
	    TELLING_UNSEEN_SHARE * (double)sample_list_totals(&process->perf).weight)
		remark(merge, REMARK_UNSEEN, process, SLICE(""));
}

/* Without times a hole cannot be filled, but a profile that is known to be of CPU time is whole. */
static bool runtime_saw_more(struct merge *merge, const struct merge_process *process)
{
	return !merge->options->scale && merge->all.losses_ns.len && process->perf_in_ns &&
	       measures(merge, process, SLICE(MEASURES_CPU)) &&
	       (double)sample_list_totals(&process->runtime).weight >
		       TELLING_EXCESS * (double)sample_list_totals(&process->perf).weight;
}

/* perfrec attaches async-profiler to a JVM that is already at work, and may miss a whole thread. */
static bool can_scale_threads(struct merge *merge, const struct merge_process *process)
{
	return !merge->options->scale && measures(merge, process, SLICE(MEASURES_CPU)) &&
	       process->runtime.items[0].tid != UNKNOWN && process->perf.items[0].tid != UNKNOWN;
}

/* Puts the threads that perf missed part of, and removes them from its samples. */
static void keep_cut_threads(struct merge *merge, struct merge_process *process)
{
	SCOPED(map) cut = { 0 };
	struct sample_list runtime;
	size_t kept = 0;

	sample_list_sort_by_thread(&process->perf);
	sample_list_sort_by_thread(&process->runtime);
	for (size_t done = 0; done < process->runtime.len; done += runtime.len) {
		int64_t tid = process->runtime.items[done].tid;
		struct sample_list perf = sample_list_of_thread(&process->perf, tid);

		runtime = sample_list_of_thread(&process->runtime, tid);
		if (sample_list_totals(&runtime).weight <= sample_list_totals(&perf).weight)
			continue;
		map_put(&cut, (uint64_t)tid);
		vec_for_each(&runtime, sample)
			put_unscaled(merge, process, *sample);
	}
	vec_for_each(&process->perf, sample)
		if (!map_get(&cut, (uint64_t)sample->tid))
			process->perf.items[kept++] = *sample;
	if (cut.len)
		remark(merge, REMARK_OUTAGE, process, SLICE(""));
	process->perf.len = kept;
}

static void keep_perf(struct merge *merge, const struct merge_process *process)
{
	vec_for_each(&process->perf, sample) {
		struct sample kept = *sample;

		if (process->errors.len)
			kept.stack = graft_mark(&merge->grafter, error_frame(merge, process),
						kept.stack);
		sample_put(merge->out, process->perf_origin, &kept);
	}
}

static void merge_process(struct merge *merge, struct merge_process *process)
{
	const struct catalog *cat = merge->out->cat;

	if (process->errors.len)
		remark(merge, REMARK_FAILED, process,
		       catalog_name(cat, catalog_frame(cat, error_frame(merge, process))->symbol));
	if (!process->perf.len) {
		keep_runtime(merge, process, REMARK_UNSCALED);
		vec_for_each(&process->errors, sample)
			put_unscaled(merge, process, *sample);
	} else if (process->is_aligned) {
		join(merge, process);
	} else if (!process->runtime.len) {
		keep_perf(merge, process);
	} else if (can_scale_threads(merge, process)) {
		if (merge->all.losses_ns.len && process->perf_in_ns)
			keep_cut_threads(merge, process);
		scale_threads(process, merge->out);
	} else if (runtime_saw_more(merge, process)) {
		keep_runtime(merge, process, REMARK_OUTAGE);
	} else {
		warn_of_wall_clock(merge, process);
		scale_process(process, merge->out);
	}
}

bool merge_files(const struct merge_options *options, struct cli_operands files, struct sink *out,
		 struct error *err)
{
	SCOPED(merge) merge = {
		.options = options,
		.out = out,
		.grafter.cat = out->cat,
		.joiner = { .grafter = &merge.grafter, .out = out, .affinity.cat = out->cat },
	};
	struct gathered *all = &merge.all;

	if (!gather_files(all, files, options->event, out, err))
		return false;
	vec_for_each(&all->processes, process)
		prepare_join(&merge, process);
	affinity_settle(&merge.joiner.affinity);
	vec_for_each(&all->processes, process)
		merge_process(&merge, process);
	for (size_t i = 0; i < REMARK_KINDS; i++)
		if (merge.remarks[i].processes)
			put_remark(out, &merge.remarks[i], remark_texts[i]);
	if (options->event && !all->event)
		sink_note(out, "%s has no samples of the event %s", files.items[0], options->event);
	else if (!all->event && !all->processes.len)
		sink_note(out, "neither perf nor a runtime profiler has CPU samples");
	if (all->perf_lacks_pids && all->processes.len)
		sink_note(
			out,
			"perf's samples have no pids, so some may be counted beside the runtime's; "
			"print them with `perf script -F +pid`");
	return true;
}
