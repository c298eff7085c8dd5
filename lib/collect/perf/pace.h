/*
 * pace.h - sampling that starts fast, for a short program, and slows down, for a long one.
 *
 * The kernel cannot change the period of an event that children have inherited. So perf opens one
 * event for each rate and runs one at a time. Each sample carries its own period, so weights stay
 * true. perf tells events apart by name only, and the names are made equal once it has finished.
 *
 * A loop that keeps step with the samples is seen always at the same point. As the period cannot
 * vary from sample to sample either, each rate is drawn at random, near the nominal one and never
 * on it. No program has that period but by a rare chance, which the next recording will not repeat.
 */
#pragma once

#include "collect/perf/perf_process.h"

#define PACE_MAX_STEPS 3

#define PACE_MIDDLE_HZ 999

/* Zeroed has no steps: the rate is perf's affair. */
struct pace {
	struct pace_step {
		uint64_t rate_hz;
		int64_t until_ns; /* of CPU time; the last step has no end */
	} steps[PACE_MAX_STEPS];
	size_t len;
	size_t due; /* by the CPU time used */
	size_t current;
	bool must_repeat;
};

/* One rate throughout, within 5% of @rate_hz. */
void pace_init_fixed(struct pace *pace, uint64_t rate_hz);

/* From @first_hz down, or with 0 from the middle rate down. */
void pace_init_slowing(struct pace *pace, uint64_t first_hz);

static inline uint64_t pace_rate_hz(const struct pace *pace)
{
	return pace->len ? pace->steps[pace->current].rate_hz : 0;
}

/* Moves on to the step that is due after @spent_ns of CPU time, without telling perf. */
void pace_advance(struct pace *pace, int64_t spent_ns);

/* Forgets the steps before that one, so that the next perf need not open them. */
void pace_drop_past(struct pace *pace);

/* Appends the value of perf's -e. @event is "cpu-clock" or "task-clock", perhaps with ":u". */
void pace_describe_events(const struct pace *pace, const char *event, struct buf *to);

/* Tells a @perf that has just been started to keep only the current step. */
void pace_begin(struct pace *pace, const char *event, struct perf_process *perf);

/*
 * Makes @step the current one. Call it again later, even with the same step: a thread that is born
 * during a switch can inherit the state from before it, and would be sampled twice or not at all.
 */
void pace_switch(struct pace *pace, size_t step, const char *event, struct perf_process *perf);

/* Gives the steps one name in the finished perf.data at @path. */
void pace_unify_names(const char *path);
