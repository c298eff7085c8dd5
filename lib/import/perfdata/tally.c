#include "import/perfdata/tally.h"

#include <inttypes.h>

#include "base/number.h"

#define FEW_MISSED_PERIODS 16

static void add_lost_samples(struct tally *tally, const struct perf_record *rec)
{
	/* From 6.1 perf ends with each event's total. That has no time, unlike the kernel's. */
	uint64_t *sum = rec->time_ns ? &tally->dropped : &tally->overflowed_at_end;

	if (!(rec->misc & MISC_LOST_BY_FILTER))
		*sum = number_add(*sum, rec->lost);
}

void tally_add(struct tally *tally, const struct perf_record *rec)
{
	switch (rec->type) {
	case PERF_RECORD_LOST:
		tally->overflowed = number_add(tally->overflowed, rec->lost);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		add_lost_samples(tally, rec);
		break;
	case PERF_RECORD_THROTTLE:
		tally->throttles++;
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		tally->unlisted_processes +=
			!!(rec->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT);
		break;
	}
}

/*
 * A full buffer leaves a PERF_RECORD_LOST as soon as it has room again. Without one, perf's total
 * is of periods that passed while the timer's interrupt was still taking the sample before. Linux
 * 7.3 counts those: a few in a thousand at 50 kHz, and now and then one at 10 kHz. That is no more
 * than what any clock loses to a late timer, and no kernel reports that.
 */
static void report_overflow(const struct tally *tally, uint64_t samples, const char *file_name,
			    struct sink *sink)
{
	uint64_t lost = MAX(tally->overflowed, tally->overflowed_at_end);

	if (tally->overflowed || lost > MAX(FEW_MISSED_PERIODS, samples / 100))
		sink_lose(sink, (int64_t)MIN(lost, INT64_MAX), "samples",
			  "%s could not keep up while it recorded %s; lower -F",
			  tally->overflowed ? "perf" : "the kernel", file_name);
}

void tally_report(const struct tally *tally, uint64_t samples, const char *file_name,
		  struct sink *sink)
{
	report_overflow(tally, samples, file_name, sink);
	if (tally->dropped)
		sink_lose(sink, (int64_t)MIN(tally->dropped, INT64_MAX), "samples",
			  "the kernel dropped them while perf recorded %s", file_name);
	if (tally->throttles)
		sink_lose(sink, UNKNOWN, "samples",
			  "the kernel throttled the sampling of %s %" PRIu64 " %s; lower -F",
			  file_name, tally->throttles, tally->throttles == 1 ? "time" : "times");
	if (tally->unlisted_processes)
		sink_note(
			sink,
			"%s: perf gave up listing a process's mappings, so frames may be unknown; "
			"raise --proc-map-timeout",
			file_name);
}
