/*
 * inputs.h - reads the inputs of a merge, and holds the samples that it may change.
 *
 * How a process is merged depends on all of its samples, and the inputs may be pipes. So the
 * samples of each process that has a runtime profile wait in a spool, and only their totals stay in
 * memory. The rest goes straight to the output: records that are not samples, perf's other events,
 * and its samples of other processes.
 */
#pragma once

#include "base/cli.h"
#include "base/map.h"
#include "base/spool.h"
#include "stream/event_choice.h"
#include "stream/sink.h"

/* Of one profiler in one process or thread. */
struct sample_totals {
	uint64_t records, count, weight;
	int64_t first_ns, last_ns;
	bool has_untimed, has_unknown_thread;
	name_id origin;
};

struct merge_thread {
	struct sample_totals perf, runtime;
};

struct time_range {
	int64_t start_ns, end_ns;
};

struct merge_process {
	uint32_t number;
	int64_t pid;
	struct sample_totals perf, runtime; /* the runtime's weights are nanoseconds */
	bool rate_was_assumed;
	VEC(struct record) errors;    /* stacks that only say that the profiler failed */
	VEC(struct record) unsampled; /* time that the kernel charged and perf did not see */

	/* When perf sampled it before its first loss, between that and the second, and so on. */
	VEC(struct sample_totals) between_losses;
};

struct held_sample {
	struct sample sample;
	name_id origin;
	uint32_t process;
	series_id series; /* perf's */
	bool is_runtime;
};

/* Zeroed is ready for merge_inputs_read(). */
struct merge_inputs {
	VEC(struct merge_process) processes;
	event_id event;		/* that the result is on, or 0 if perf has no samples */
	uint64_t mean_weight;	/* of a sample of that event */
	uint64_t duplicates;	/* held samples whose time another of perf's events has counted */
	bool perf_lacks_pids;	/* and has a thread that no runtime stream knows */
	VEC(int64_t) losses_ns; /* when perf said that it lost samples, in order */

	/* The rest is private. */
	struct spool *held;
	struct held_sample current;
	struct event_choice choice;
	struct map thread_places; /* by process and tid, to an index + 1 */
	VEC(struct merge_thread) threads;
	struct map owners; /* of the runtime files without a pid: see place_pidless_files() */
};

void merge_inputs_fini(struct merge_inputs *inputs);

/*
 * @files are perf's stream and then the runtime streams. @event is as for --event, or NULL. Fails
 * on a file that is no stream, and on runtime stacks that cannot be placed.
 */
bool merge_inputs_read(struct merge_inputs *inputs, struct cli_operands files, const char *event,
		       struct sink *out, struct error *err);

/* Each sample to merge, the runtime profilers' first, then NULL. Borrowed until the next call. */
const struct held_sample *merge_inputs_next(struct merge_inputs *inputs);

/* Whether the spool held up. Call it after the last sample. */
bool merge_inputs_ok(const struct merge_inputs *inputs, struct error *err);

/* The totals of the thread of @held. */
const struct merge_thread *merge_inputs_thread(const struct merge_inputs *inputs,
					       const struct held_sample *held);

static inline void sample_put(struct sink *sink, name_id origin, const struct sample *sample)
{
	sink_put(sink,
		 &(struct record){ .kind = RECORD_SAMPLE, .origin = origin, .sample = *sample });
}
