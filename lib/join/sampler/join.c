#include "join/sampler/join.h"

#include "base/bisect.h"
#include "base/map.h"
#include "stream/reader.h"

struct join {
	struct sink sink;
	struct sink *out;
	struct sampled_intervals intervals; /* by thread, then start */
	struct map sampled_pids;
	event_id event;
};

static void join_fini(struct join *join)
{
	vec_fini(&join->intervals.list);
	map_fini(&join->sampled_pids);
}

static int compare_intervals(const void *left, const void *right)
{
	const struct sampled_interval *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: COMPARE(a->start_ns, b->start_ns);
}

static bool is_in_kernel(const struct catalog *cat, const struct sample *sample)
{
	struct stack stack = catalog_stack(cat, sample->stack);

	return stack.depth &&
	       (catalog_frame(cat, stack.frames[stack.depth - 1])->flags & FRAME_KERNEL);
}

static bool is_covered(const struct join *join, const struct sample *sample)
{
	const struct sampled_interval key = { .tid = (uint32_t)sample->tid,
					      .start_ns = sample->time_ns };
	size_t after = vec_bisect(&join->intervals.list, it, compare_intervals(it, &key) <= 0);
	const struct sampled_interval *last = after ? &join->intervals.list.items[after - 1] : NULL;

	return last && last->tid == sample->tid && last->pid == sample->pid &&
	       sample->time_ns <= last->end_ns &&
	       !(last->is_user_only && is_in_kernel(join->sink.cat, sample));
}

static void put_perf_record(struct sink *sink, const struct record *rec)
{
	struct join *join = CONTAINER_OF(sink, struct join, sink);
	struct record copy = *rec;

	if (rec->kind == RECORD_SAMPLE && catalog_event_is_cpu_time(sink->cat, rec->sample.event) &&
	    map_get(&join->sampled_pids, (uint64_t)rec->sample.pid)) {
		if (is_covered(join, &rec->sample))
			return;
		/* Under two names, later stages would take one source for a copy of the other. */
		copy.sample.event = join->event;
	}
	sink_put(join->out, &copy);
}

bool sampler_join(const char *recording, struct cli_operands files,
		  const struct sampler_options *options, const struct binary_search *search,
		  struct sink *out, struct error *err)
{
	SCOPED(join) join = {
		.sink = { .cat = out->cat, .put = put_perf_record },
		.out = out,
		.event = catalog_add_event(out->cat, SLICE(EVENT_CPU_CLOCK), SLICE(UNIT_NS)),
	};

	sampler_read_recording(recording, options, search, out, &join.intervals);
	vec_sort(&join.intervals.list, compare_intervals);
	vec_for_each(&join.intervals.list, interval)
		map_put(&join.sampled_pids, interval->pid);
	return !files.len || reader_read_files(files, &join.sink, 0, err);
}
