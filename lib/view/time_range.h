/* time_range.h - --from and --to: which records are of a span of time. */
#pragma once

#include "base/cli.h"
#include "stream/sink.h"

/* The two options. Each target is a const char *. */
#define CLI_TIME_RANGE(from, to)                                                         \
	CLI_TEXT("from", 0, "TIME", from, "from this time; +1.5 counts from the start"), \
		CLI_TEXT("to", 0, "TIME", to, "before this time")

struct time_bound {
	bool is_set, is_relative;
	int64_t ns;
};

/* Zeroed is all of time. */
struct time_range {
	struct time_bound from, to;

	/* The start, from the first record that has a time or states one, and its Unix offset. */
	bool has_start;
	int64_t start_ns, start_offset_ns;

	int64_t widened_by_ns; /* the grain of the totals that reach past a bound, or 0 */
};

/* Either text may be NULL. */
bool time_range_parse(struct time_range *range, const char *from, const char *to,
		      struct error *err);

static inline bool time_range_is_set(const struct time_range *range)
{
	return range->from.is_set || range->to.is_set;
}

/* What a segment's header says of its times. */
struct segment_clock {
	int64_t unix_offset_ns; /* or UNKNOWN */
	int64_t grain_ns;	/* of the totals that compact leaves, or 0 in the detail */
	int64_t until_ns;	/* where those totals end */
};

/* It searches text: cache the answer for each origin. */
struct segment_clock segment_clock_of(struct catalog *cat, name_id origin);

/* Whether @sample is a stretch of waiting, which ends at its time and is as long as its weight. */
static inline bool is_one_wait(const struct catalog *cat, const struct sample *sample,
			       struct segment_clock clock)
{
	return catalog_event_kind(cat, sample->event) == EVENT_KIND_WAIT &&
	       catalog_event_is_time(cat, sample->event) && !clock.grain_ns;
}

/* When @rec was, or began: perhaps UNKNOWN. NULL if its kind has no time. */
const int64_t *record_time(const struct record *rec);

/* When the recording began, if @rec is the label that says so. Otherwise UNKNOWN. */
int64_t record_stated_start(const struct catalog *cat, const struct record *rec);

/* Give it each record in turn, so that the first that can sets the start. */
void time_range_observe(struct time_range *range, struct catalog *cat, const struct record *rec);

/*
 * How long after the start @time_ns is; the first call sets the start. @offset_ns takes that time
 * to Unix time, or is UNKNOWN: it lines up the clocks of several machines.
 */
int64_t time_range_elapsed(struct time_range *range, int64_t time_ns, int64_t offset_ns);

/*
 * Whether @rec, of a kind that has a time, is in the range. A wait can be longer than the range, so
 * its weight is cut to the part that is in it. A total is in it if any of its minute is.
 */
bool time_range_admits(struct time_range *range, const struct catalog *cat, struct record *rec,
		       struct segment_clock clock);

/* If the range had to be widened for totals, says so by sink_note() or sink_advise(). */
void time_range_explain(const struct time_range *range, struct sink *sink,
			__typeof__(sink_note) *say);
