#include "join/merge/clocks.h"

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

static bool stays_sane(const struct sample_totals *runtime, int64_t offset_ns)
{
	return time_is_sane(offset_ns) && time_is_sane(runtime->first_ns + offset_ns) &&
	       time_is_sane(runtime->last_ns + offset_ns);
}

static bool overlaps(const struct merge_process *process, int64_t offset_ns)
{
	return stays_sane(&process->runtime, offset_ns) &&
	       process->runtime.first_ns + offset_ns <= process->perf.last_ns + SLACK_NS &&
	       process->runtime.last_ns + offset_ns >= process->perf.first_ns - SLACK_NS;
}

static enum alignment find_offset(struct catalog *cat, const struct merge_process *process,
				  int64_t *offset_ns)
{
	struct slice perf_clock = clock_of(cat, process->perf.origin);
	struct slice runtime_clock = clock_of(cat, process->runtime.origin);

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
	*offset_ns = offset_from_unix(cat, process->perf.origin);
	if (*offset_ns != UNKNOWN)
		return overlaps(process, *offset_ns) ? ALIGNMENT_SURE : ALIGNMENT_NONE;
	/* The offset is read anew each time, so drop the digits that would differ between runs. */
	*offset_ns = offset_from_unix(cat, origin_here(cat)) / NS_PER_MS * NS_PER_MS;
	return overlaps(process, *offset_ns) ? ALIGNMENT_ASSUMED : ALIGNMENT_NONE;
}

enum alignment align_clocks(struct catalog *cat, const struct merge_process *process,
			    int64_t *offset_ns)
{
	enum alignment alignment =
		*offset_ns == UNKNOWN ? find_offset(cat, process, offset_ns) : ALIGNMENT_SURE;

	return stays_sane(&process->runtime, *offset_ns) ? alignment : ALIGNMENT_NONE;
}
