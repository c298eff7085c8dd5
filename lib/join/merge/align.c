#include "join/merge/align.h"

#include "base/number.h"
#include "import/stacks/source.h"
#include "stream/origin.h"

/* perf can miss the end of a process, and a runtime profiler its start. */
#define SLACK_NS (NS_PER_SECOND / 2)

static struct slice clock_of(struct catalog *cat, name_id origin)
{
	return catalog_name(cat, origin_get(cat, origin, "clock"));
}

/* What to add to a Unix time to get a time of @origin, or UNKNOWN. */
static int64_t offset_from_unix(struct catalog *cat, name_id origin)
{
	struct slice text = catalog_name(cat, origin_get(cat, origin, "realtime_offset"));
	int64_t offset_ns;

	if (slice_equal(clock_of(cat, origin), SLICE("realtime")))
		return 0;
	return number_parse_seconds(text, &offset_ns) && time_is_sane(offset_ns) ? -offset_ns
										 : UNKNOWN;
}

static int64_t first_time(const struct sample_list *list)
{
	return list->items[0].time_ns;
}

static int64_t last_time(const struct sample_list *list)
{
	return list->items[list->len - 1].time_ns;
}

static bool stays_sane(const struct sample_list *list, int64_t offset_ns)
{
	return time_is_sane(offset_ns) && time_is_sane(first_time(list) + offset_ns) &&
	       time_is_sane(last_time(list) + offset_ns);
}

static bool overlaps(const struct merge_process *process, int64_t offset_ns)
{
	return stays_sane(&process->runtime, offset_ns) &&
	       first_time(&process->runtime) + offset_ns <= last_time(&process->perf) + SLACK_NS &&
	       last_time(&process->runtime) + offset_ns >= first_time(&process->perf) - SLACK_NS;
}

static enum alignment find_offset(struct catalog *cat, const struct merge_process *process,
				  int64_t *offset_ns)
{
	struct slice perf_clock = clock_of(cat, process->perf_origin);
	struct slice runtime_clock = clock_of(cat, process->runtime_origin);

	*offset_ns = 0;
	if (slice_equal(runtime_clock, SLICE("monotonic")) &&
	    slice_equal(perf_clock, runtime_clock))
		return ALIGNMENT_SURE;
	if (slice_equal(runtime_clock, SLICE("relative")))
		return ALIGNMENT_NONE;
	if (overlaps(process, 0))
		return slice_equal(perf_clock, SLICE("perf")) ? ALIGNMENT_ASSUMED : ALIGNMENT_SURE;
	if (!slice_equal(runtime_clock, SLICE("realtime")))
		return ALIGNMENT_NONE;
	*offset_ns = offset_from_unix(cat, process->perf_origin);
	if (*offset_ns != UNKNOWN)
		return overlaps(process, *offset_ns) ? ALIGNMENT_SURE : ALIGNMENT_NONE;
	/* The offset is read anew each time, so drop the digits that would differ between runs. */
	*offset_ns = offset_from_unix(cat, origin_here(cat)) / NS_PER_MS * NS_PER_MS;
	return overlaps(process, *offset_ns) ? ALIGNMENT_ASSUMED : ALIGNMENT_NONE;
}

enum alignment align_clocks(struct catalog *cat, struct merge_process *process, int64_t offset_ns)
{
	enum alignment alignment = ALIGNMENT_SURE;

	sample_list_sort_by_time(&process->perf);
	sample_list_sort_by_time(&process->runtime);
	if (offset_ns == UNKNOWN)
		alignment = find_offset(cat, process, &offset_ns);
	if (alignment == ALIGNMENT_NONE || !stays_sane(&process->runtime, offset_ns))
		return ALIGNMENT_NONE;
	vec_for_each(&process->runtime, sample)
		sample->time_ns += offset_ns;
	return alignment;
}
