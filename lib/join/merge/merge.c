/*
 * Once the inputs are read, each process gets a method from its totals: which profilers have
 * samples of it, and whether those have times. Then the held samples go by once, each to its
 * method: straight to the output, to the scaler or to the joiner.
 */
#include "join/merge/merge.h"

#include <inttypes.h>

#include "base/bisect.h"
#include "base/buf.h"
#include "base/number.h"
#include "import/stacks/source.h"
#include "import/stacks/timed.h"
#include "join/merge/clocks.h"
#include "join/merge/join.h"
#include "join/merge/scale.h"
#include "stream/origin.h"

/* A shorter gap in perf's samples is not worth filling, and may only be its period. */
#define SHORTEST_OUTAGE_NS (50 * NS_PER_MS)

/* How far a profiler's CPU time must exceed perf's to show that perf missed part of the run. */
#define TELLING_EXCESS 1.1

#define TELLING_UNSEEN_SHARE 0.1

/* The signs of a profile of wall-clock time, in one that has enough samples to show any. */
#define TELLING_SHARE_OF_WAITS 0.2
#define TELLING_RATIO_TO_PERF 2.0
#define ENOUGH_SAMPLES 10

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

enum method { KEEP_PERF, KEEP_RUNTIME, SCALE_PROCESS, SCALE_THREADS, JOIN };

struct process_state {
	enum method method;
	VEC(struct time_range) outages; /* when perf was down, in order */
	uint64_t unscaled_weight;	/* of the runtime samples that stood in for perf's */

	/* The runtime samples in functions that are named for waiting, and the heaviest of those.
	 */
	uint64_t waits_ns, example_ns;
	struct slice example;
};

struct merge {
	const struct merge_options *options;
	struct sink *out;
	struct merge_inputs inputs;
	struct process_state *states;
	struct join_plan *plans;
	struct grafter grafter;
	struct scaler *scaler;
	struct joiner *joiner;
	struct remark remarks[REMARK_KINDS];
};

static void merge_fini(struct merge *merge)
{
	scaler_free(merge->scaler);
	joiner_free(merge->joiner);
	for (size_t i = 0; merge->states && i < merge->inputs.processes.len; i++)
		vec_fini(&merge->states[i].outages);
	free(merge->states);
	free(merge->plans);
	merge_inputs_fini(&merge->inputs);
	grafter_fini(&merge->grafter);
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

static bool measures_cpu(struct merge *merge, const struct merge_process *process)
{
	struct catalog *cat = merge->out->cat;

	return slice_equal(
		catalog_name(cat, origin_get(cat, process->runtime.origin, ORIGIN_MEASURES)),
		SLICE(MEASURES_CPU));
}

static bool perf_is_in_ns(const struct merge *merge)
{
	return catalog_event_is_time(merge->out->cat, merge->inputs.event);
}

static bool is_named_for_waiting(struct slice name)
{
	static const char *const parts[] = { "sleep", "Sleep", "wait", "Wait", ".park" };
	static const char *const starts[] = { "select", "poll", "epoll", "accept" };

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (slice_search(name, slice_of(parts[i])))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		struct slice rest = name;

		if (slice_strip_prefix(&rest, slice_of(starts[i])) &&
		    (!rest.len || *rest.ptr == ' '))
			return true;
	}
	return false;
}

/* The leaf, or its caller if the leaf is a C function that rbspy could not name. */
static struct slice innermost_name(const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);

	while (stack.depth--) {
		struct slice name =
			catalog_name(cat, catalog_frame(cat, stack.frames[stack.depth])->symbol);

		if (!slice_starts_with(name, SLICE("(unknown)")))
			return name;
	}
	return SLICE("");
}

static void count_waiting(struct merge *merge, const struct held_sample *held)
{
	struct process_state *state = &merge->states[held->process];
	struct slice name = innermost_name(merge->out->cat, held->sample.stack);

	if (!is_named_for_waiting(name))
		return;
	state->waits_ns = number_add(state->waits_ns, held->sample.weight);
	if (held->sample.weight >= state->example_ns) {
		state->example = name;
		state->example_ns = held->sample.weight;
	}
}

static void warn_of_wall_clock(struct merge *merge, const struct merge_process *process)
{
	const struct process_state *state = &merge->states[process->number];
	double runtime_ns = (double)process->runtime.weight, perf_ns = (double)process->perf.weight;
	SCOPED(buf) evidence = { 0 };

	if (measures_cpu(merge, process) || process->runtime.count < ENOUGH_SAMPLES)
		return;
	if ((double)state->waits_ns > TELLING_SHARE_OF_WAITS * runtime_ns)
		buf_printf(&evidence, "%.0f%% are in functions such as %.*s",
			   100 * (double)state->waits_ns / runtime_ns, SLICE_ARGS(state->example));
	else if (process->perf.count && perf_is_in_ns(merge) &&
		 runtime_ns >= TELLING_RATIO_TO_PERF * perf_ns)
		buf_printf(&evidence, "they add up to %.2f s where perf measured %.2f s",
			   runtime_ns / NS_PER_SECOND, perf_ns / NS_PER_SECOND);
	if (evidence.len)
		remark(merge, REMARK_WALL_CLOCK, process, buf_slice(&evidence));
}

static frame_id error_frame(const struct merge *merge, const struct merge_process *process)
{
	struct stack stack = catalog_stack(merge->out->cat, process->errors.items[0].sample.stack);

	return stack.frames[stack.depth - 1];
}

static void add_outage(struct process_state *state, int64_t start_ns, int64_t end_ns)
{
	if (end_ns - start_ns >= SHORTEST_OUTAGE_NS)
		vec_push(&state->outages, (struct time_range){ start_ns, end_ns });
}

/* An outage is a gap in perf's samples of the process in which perf reported a loss. */
static void find_outages(struct merge *merge, const struct merge_process *process)
{
	struct process_state *state = &merge->states[process->number];
	int64_t offset_ns = merge->plans[process->number].offset_ns;
	int64_t start_ns = process->runtime.first_ns + offset_ns;

	vec_for_each(&process->between_losses, sampled) {
		if (!sampled->records)
			continue;
		if (sampled != process->between_losses.items)
			add_outage(state, start_ns, sampled->first_ns);
		start_ns = sampled->last_ns + 1;
	}
	if (process->between_losses.len <= merge->inputs.losses_ns.len)
		add_outage(state, start_ns, process->runtime.last_ns + offset_ns + 1);
}

static bool is_in_outage(const struct process_state *state, int64_t time_ns)
{
	size_t over = vec_bisect(&state->outages, outage, outage->end_ns <= time_ns);

	return over < state->outages.len && state->outages.items[over].start_ns <= time_ns;
}

/* Fails unless both profilers have times, and those can be put on one clock. */
static bool plan_join(struct merge *merge, const struct merge_process *process)
{
	struct catalog *cat = merge->out->cat;
	struct join_plan *plan = &merge->plans[process->number];
	int64_t offset_ns = merge->options->offset_ns;

	if (process->perf.has_untimed || process->runtime.has_untimed)
		return false;

	enum alignment alignment = align_clocks(cat, process, &offset_ns);

	if (alignment == ALIGNMENT_NONE) {
		remark(merge, REMARK_NOT_ALIGNED, process, SLICE(""));
		return false;
	}
	if (alignment == ALIGNMENT_ASSUMED)
		remark(merge, REMARK_CLOCK_ASSUMED, process, SLICE(""));
	plan->offset_ns = offset_ns;
	plan->knows_threads = origin_get(cat, process->runtime.origin, ORIGIN_THREADS);
	plan->unseen = process->errors.len
			       ? error_frame(merge, process)
			       : catalog_add_symbol(cat, SLICE("[no runtime stack]"), FRAME_MARKER);
	find_outages(merge, process);
	return true;
}

/* Without times a hole in perf's samples cannot be found, but a profile of CPU time shows one. */
static bool perf_missed_part(const struct merge *merge, const struct sample_totals *perf,
			     const struct sample_totals *runtime, double excess)
{
	return merge->inputs.losses_ns.len && perf_is_in_ns(merge) &&
	       (double)runtime->weight > excess * (double)perf->weight;
}

static enum method choose_method(struct merge *merge, const struct merge_process *process)
{
	if (!process->runtime.records)
		return KEEP_PERF;
	if (!process->perf.records)
		return KEEP_RUNTIME;
	if (merge->options->scale)
		return SCALE_PROCESS;
	if (plan_join(merge, process))
		return JOIN;
	if (!measures_cpu(merge, process))
		return SCALE_PROCESS;
	/* perfrec attaches async-profiler to a JVM that is at work, and may miss a whole thread. */
	if (!process->runtime.has_unknown_thread && !process->perf.has_unknown_thread)
		return SCALE_THREADS;
	return perf_missed_part(merge, &process->perf, &process->runtime, TELLING_EXCESS)
		       ? KEEP_RUNTIME
		       : SCALE_PROCESS;
}

/* A runtime sample on perf's event. Against cycles or the like, it weighs as perf's mean one. */
static void put_unscaled(struct merge *merge, const struct merge_process *process, name_id origin,
			 struct sample sample)
{
	struct catalog *cat = merge->out->cat;

	sample.pid = process->pid;
	sample.event = merge->inputs.event ?: catalog_add_perf_event(cat, SLICE(EVENT_CPU_CLOCK));
	if (!sample.weight)
		sample.weight = 1; /* no stack that was seen is to vanish */
	else if (!catalog_event_is_time(cat, sample.event) &&
		 __builtin_mul_overflow(sample.count, merge->inputs.mean_weight, &sample.weight))
		sample.weight = UINT64_MAX;
	sample_put(merge->out, origin, &sample);
}

static void keep_runtime(struct merge *merge, const struct held_sample *held)
{
	struct process_state *state = &merge->states[held->process];

	state->unscaled_weight = number_add(state->unscaled_weight, held->sample.weight);
	put_unscaled(merge, &merge->inputs.processes.items[held->process], held->origin,
		     held->sample);
}

static void keep_perf(struct merge *merge, const struct held_sample *held)
{
	const struct merge_process *process = &merge->inputs.processes.items[held->process];
	struct sample kept = held->sample;

	if (process->errors.len && !process->runtime.records)
		kept.stack = graft_mark(&merge->grafter, error_frame(merge, process), kept.stack);
	sample_put(merge->out, held->origin, &kept);
}

static void scale_thread(struct merge *merge, const struct held_sample *held)
{
	const struct merge_thread *thread = merge_inputs_thread(&merge->inputs, held);

	if (!thread->runtime.records) {
		keep_perf(merge, held);
	} else if (perf_missed_part(merge, &thread->perf, &thread->runtime, 1)) {
		if (held->is_runtime)
			keep_runtime(merge, held);
	} else if (thread->perf.records) {
		scaler_add(merge->scaler, held, true);
	}
}

static void join_sample(struct merge *merge, const struct held_sample *held)
{
	struct held_sample moved = *held;

	moved.sample.time_ns += held->is_runtime ? merge->plans[held->process].offset_ns : 0;
	moved.origin = merge->inputs.processes.items[held->process].perf.origin;
	if (held->is_runtime && is_in_outage(&merge->states[held->process], moved.sample.time_ns))
		keep_runtime(merge, &moved);
	joiner_add(merge->joiner, held);
}

static void merge_sample(struct merge *merge, const struct held_sample *held)
{
	enum method method = merge->states[held->process].method;

	if (held->is_runtime && method != JOIN)
		count_waiting(merge, held);
	if (method == JOIN)
		join_sample(merge, held);
	else if (method == SCALE_THREADS)
		scale_thread(merge, held);
	else if (method == SCALE_PROCESS)
		scaler_add(merge->scaler, held, false);
	else if (method == KEEP_PERF)
		keep_perf(merge, held);
	else if (held->is_runtime)
		keep_runtime(merge, held);
}

/* What the runtime's samples stood in for is no longer unsampled. */
static void put_unsampled(struct merge *merge, const struct merge_process *process)
{
	uint64_t found_ns = merge->states[process->number].unscaled_weight;

	vec_for_each(&process->unsampled, rec) {
		struct record rest = *rec;
		uint64_t taken_ns = MIN(found_ns, rest.sample.weight);

		found_ns -= taken_ns;
		rest.sample.weight -= taken_ns;
		if (rest.sample.weight || !taken_ns)
			sink_put(merge->out, &rest);
	}
}

static void finish_process(struct merge *merge, const struct merge_process *process)
{
	const struct catalog *cat = merge->out->cat;
	const struct process_state *state = &merge->states[process->number];
	struct slice rate = process->rate_was_assumed
				    ? SLICE("at 100 Hz, unless `unfold --rate` gave a rate")
				    : SLICE("");

	put_unsampled(merge, process);
	vec_for_each(&process->errors, error)
		if (!process->perf.records)
			put_unscaled(merge, process, error->origin, error->sample);
	if (process->errors.len)
		remark(merge, REMARK_FAILED, process,
		       catalog_name(cat, catalog_frame(cat, error_frame(merge, process))->symbol));
	if (state->method == KEEP_RUNTIME || state->unscaled_weight)
		remark(merge, process->perf.records ? REMARK_OUTAGE : REMARK_UNSCALED, process,
		       rate);
	if (state->method != JOIN)
		warn_of_wall_clock(merge, process);
	if ((double)merge->plans[process->number].unseen_weight >
	    TELLING_UNSEEN_SHARE * (double)process->perf.weight)
		remark(merge, REMARK_UNSEEN, process, SLICE(""));
}

static void put_notes(struct merge *merge, const char *perf_path)
{
	const struct merge_inputs *inputs = &merge->inputs;
	struct sink *out = merge->out;

	for (size_t i = 0; i < REMARK_KINDS; i++)
		if (merge->remarks[i].processes)
			put_remark(out, &merge->remarks[i], remark_texts[i]);
	if (merge->options->event && !inputs->event)
		sink_note(out, "%s has no samples of the event %s", perf_path,
			  merge->options->event);
	else if (!inputs->event && !inputs->processes.len)
		sink_note(out, "neither perf nor a runtime profiler has CPU samples");
	if (inputs->duplicates)
		sink_advise(out,
			    "%" PRIu64
			    " samples of merged processes are left out, as another event "
			    "measures the same thing; `merge-scale --event` chooses",
			    inputs->duplicates);
	if (inputs->perf_lacks_pids && inputs->processes.len)
		sink_note(out, "perf's samples have no pids, so some may be counted beside the "
			       "runtime's; print them with `perf script -F +pid`");
}

bool merge_files(const struct merge_options *options, struct cli_operands files, struct sink *out,
		 struct error *err)
{
	SCOPED(merge) merge = { .options = options, .out = out, .grafter.cat = out->cat };
	struct merge_inputs *inputs = &merge.inputs;

	if (!merge_inputs_read(inputs, files, options->event, out, err))
		return false;
	merge.states = xcalloc(inputs->processes.len, sizeof(*merge.states));
	merge.plans = xcalloc(inputs->processes.len, sizeof(*merge.plans));
	merge.scaler = scaler_new(inputs, out);
	merge.joiner = joiner_new(inputs, merge.plans, &merge.grafter, out);
	vec_for_each(&inputs->processes, process)
		merge.states[process->number].method = choose_method(&merge, process);

	for (const struct held_sample *held; (held = merge_inputs_next(inputs));)
		merge_sample(&merge, held);
	scaler_finish(merge.scaler);
	if (!merge_inputs_ok(inputs, err) || !joiner_finish(merge.joiner, err))
		return false;

	vec_for_each(&inputs->processes, process)
		finish_process(&merge, process);
	put_notes(&merge, files.items[0]);
	return true;
}
