#include "view/time_range.h"

#include "base/number.h"
#include "recording/labels.h"
#include "stream/origin.h"

/* Times in a stream may be anything, so sums of them are taken in more bits. */
typedef __int128 wide_ns;

static int64_t narrow(wide_ns ns)
{
	return (int64_t)MAX(MIN(ns, INT64_MAX), -INT64_MAX);
}

static bool parse_bound(struct time_bound *bound, const char *text, const char *option,
			struct error *err)
{
	if (!text)
		return true;
	*bound = (struct time_bound){ .is_set = true, .is_relative = *text == '+' };

	struct slice time = slice_of(text + bound->is_relative);

	return number_parse_seconds(time, &bound->ns) || number_parse_duration(time, &bound->ns) ||
	       error_set(err, "--%s: expected a time such as 333.7, +1.5 or +200ms, not '%s'",
			 option, text);
}

bool time_range_parse(struct time_range *range, const char *from, const char *to, struct error *err)
{
	return parse_bound(&range->from, from, "from", err) &&
	       parse_bound(&range->to, to, "to", err);
}

const int64_t *record_time(const struct record *rec)
{
	switch (rec->kind) {
	case RECORD_SAMPLE:
		return &rec->sample.time_ns;
	case RECORD_LAUNCH:
		return &rec->launch.time_ns;
	case RECORD_KERNEL:
	case RECORD_MEMCPY:
	case RECORD_MEMSET:
		return &rec->gpu.start_ns;
	case RECORD_RANGE:
		return &rec->range.start_ns;
	case RECORD_COUNTER:
		return &rec->counter.time_ns;
	default:
		return NULL;
	}
}

int64_t time_range_elapsed(struct time_range *range, int64_t time_ns, int64_t offset_ns)
{
	if (!range->has_start) {
		range->has_start = true;
		range->start_ns = time_ns;
		range->start_offset_ns = offset_ns;
	}

	wide_ns elapsed = (wide_ns)time_ns - range->start_ns;

	if (offset_ns != UNKNOWN && range->start_offset_ns != UNKNOWN)
		elapsed += (wide_ns)offset_ns - range->start_offset_ns;
	return narrow(elapsed);
}

int64_t record_stated_start(const struct catalog *cat, const struct record *rec)
{
	int64_t start_ns;

	return rec->kind == RECORD_LABEL && rec->label.pid == UNKNOWN &&
			       slice_equal(catalog_name(cat, rec->label.key), SLICE(LABEL_START)) &&
			       number_parse_seconds(catalog_name(cat, rec->label.value), &start_ns)
		       ? start_ns
		       : UNKNOWN;
}

void time_range_observe(struct time_range *range, struct catalog *cat, const struct record *rec)
{
	if (likely(range->has_start))
		return;

	int64_t time_ns = record_time(rec) ? *record_time(rec) : record_stated_start(cat, rec);

	if (time_ns != UNKNOWN)
		time_range_elapsed(range, time_ns,
				   segment_clock_of(cat, rec->origin).unix_offset_ns);
}

/* How long after @bound a record is. */
static wide_ns time_past(struct time_bound bound, int64_t time_ns, int64_t elapsed_ns)
{
	return (wide_ns)(bound.is_relative ? elapsed_ns : time_ns) - bound.ns;
}

/* A wait's time is its end. */
static bool cut_wait(const struct time_range *range, struct sample *wait, int64_t elapsed_ns)
{
	wide_ns length = wait->weight, excess = 0;

	if (range->from.is_set)
		length = MIN(length, time_past(range->from, wait->time_ns, elapsed_ns));
	if (range->to.is_set)
		excess = MAX(0, time_past(range->to, wait->time_ns, elapsed_ns));
	if (length <= excess)
		return false;
	wait->weight = (uint64_t)(length - excess);
	wait->time_ns = narrow(wait->time_ns - excess);
	return true;
}

/* A total has the time of its first sample, so to go by that would keep the stacks that are rare.
 */
static bool admits_total(struct time_range *range, int64_t time_ns, int64_t elapsed_ns,
			 struct segment_clock clock)
{
	wide_ns before = time_ns % clock.grain_ns;
	wide_ns after = MAX(MIN(clock.grain_ns - before, (wide_ns)clock.until_ns - time_ns), 1);
	wide_ns past_from = time_past(range->from, time_ns, elapsed_ns);
	wide_ns past_to = time_past(range->to, time_ns, elapsed_ns);

	if ((range->from.is_set && past_from + after <= 0) ||
	    (range->to.is_set && past_to - before >= 0))
		return false;
	if ((range->from.is_set && past_from < 0) || (range->to.is_set && past_to + after > 0))
		range->widened_by_ns = clock.grain_ns;
	return true;
}

void time_range_explain(const struct time_range *range, struct sink *sink,
			__typeof__(sink_note) *say)
{
	if (range->widened_by_ns)
		say(sink,
		    "--from and --to are widened to whole steps of %g s, as --max-disk has "
		    "kept only totals of that time",
		    (double)range->widened_by_ns / NS_PER_SECOND);
}

bool time_range_admits(struct time_range *range, const struct catalog *cat, struct record *rec,
		       struct segment_clock clock)
{
	int64_t time_ns = *record_time(rec);

	if (time_ns == UNKNOWN)
		return false;

	int64_t elapsed_ns = time_range_elapsed(range, time_ns, clock.unix_offset_ns);

	if (rec->kind == RECORD_SAMPLE && clock.grain_ns)
		return admits_total(range, time_ns, elapsed_ns, clock);
	if (rec->kind == RECORD_SAMPLE && is_one_wait(cat, &rec->sample, clock))
		return cut_wait(range, &rec->sample, elapsed_ns);
	return (!range->from.is_set || time_past(range->from, time_ns, elapsed_ns) >= 0) &&
	       (!range->to.is_set || time_past(range->to, time_ns, elapsed_ns) < 0);
}

struct segment_clock segment_clock_of(struct catalog *cat, name_id origin)
{
	struct slice name = catalog_name(cat, origin_get(cat, origin, "clock"));
	struct slice offset = catalog_name(cat, origin_get(cat, origin, "realtime_offset"));
	struct segment_clock clock = { .grain_ns = MAX(origin_seconds(cat, origin, "grain", 0), 0),
				       .until_ns =
					       origin_seconds(cat, origin, "until", INT64_MAX) };

	if (!slice_equal(name, SLICE("realtime")) &&
	    !number_parse_seconds(offset, &clock.unix_offset_ns))
		clock.unix_offset_ns = UNKNOWN;
	return clock;
}
