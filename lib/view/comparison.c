#include "view/comparison.h"

#include "base/diag.h"
#include "base/number.h"
#include "stream/wait_reason.h"
#include "view/amount.h"
#include "view/event_words.h"
#include "view/load.h"
#include "view/waiting.h"

struct wait_filter {
	const struct catalog *cat;
	const struct waiting *waiting;
	struct runs *runs;
};

static bool is_compared(const struct tally *tally, void *context)
{
	const struct wait_filter *filter = context;
	struct runs *runs = filter->runs;

	if (catalog_event_kind(filter->cat, tally->key->event) != EVENT_KIND_WAIT)
		return true;

	struct slice reason =
		leaf_marker(filter->cat, catalog_stack(filter->cat, tally->key->stack));

	runs->has_waits = true;
	if (slice_equal(reason, SLICE(WAIT_RUNNABLE))) {
		runs->runnable_ns = number_add(runs->runnable_ns, tally->weight);
		return false;
	}
	if (!waiting_is_comparable(filter->waiting, tally))
		return false;
	if (slice_equal(reason, SLICE(WAIT_SLEEP)) || slice_equal(reason, SLICE(WAIT_DISK)))
		runs->external_ns = number_add(runs->external_ns, tally->weight);
	return true;
}

static void share_units(struct profile *a, struct profile *b)
{
	vec_for_each(&b->events, event)
		profile_adopt_unit(a, *event);
	vec_for_each(&a->events, event)
		profile_adopt_unit(b, *event);
}

/* Folded stacks with decimals are in a finer unit than those without. */
static void convert_units(struct comparison *comparison, struct profile *run)
{
	for (struct runs *runs = comparison->runs; runs < comparison->runs + 2; runs++) {
		vec_for_each(&runs->list, earlier)
			share_units(*earlier, run);
		if (runs->sum)
			share_units(runs->sum, run);
	}
}

void comparison_add_run(struct comparison *comparison, int side, struct profile *run,
			struct own *own)
{
	struct runs *runs = &comparison->runs[side];
	SCOPED(waiting) waiting = { 0 };

	if (profile_event_of_kind(run, EVENT_KIND_WAIT) != NO_VIEW) {
		waiting_build(&waiting, run, own);
		profile_filter(run, is_compared,
			       &(struct wait_filter){ run->sink.cat, &waiting, runs });
	}
	convert_units(comparison, run);
	runs->charged_ns = number_add(runs->charged_ns, profile_charged_ns(run));
	runs->wall_ns = number_add(runs->wall_ns, profile_wall_ns(run));
	vec_push(&runs->list, run);
	if (runs->list.len == 2) {
		runs->sum = profile_new(run->sink.cat, run->keep);
		profile_add(runs->sum, runs->list.items[0]);
	}
	if (runs->sum)
		profile_add(runs->sum, run);
	*(side == BEFORE ? &comparison->before : &comparison->after) = runs->sum ?: run;
}

double comparison_whole(const struct comparison *comparison, const struct profile *profile,
			event_id event)
{
	const struct catalog *cat = profile->sink.cat;
	enum event_kind kind = catalog_event_kind(cat, event);
	event_id cpu = profile_event_of_kind(profile, EVENT_KIND_CPU);
	double whole = (double)profile_total(profile, event).weight;

	if (!catalog_event_is_time(cat, event) ||
	    (kind != EVENT_KIND_WAIT && kind != EVENT_KIND_GPU_WAIT &&
	     (kind != EVENT_KIND_GPU_IDLE || !comparison->absolute)))
		return MAX(whole, 1);
	/* Where --event has left out the CPU's samples, the kernel's figure stands for them. */
	if (cpu != NO_VIEW && catalog_event_is_time(cat, cpu))
		whole += (double)profile_total(profile, cpu).weight;
	else if (!time_range_is_set(&profile->range))
		whole += (double)comparison->runs[profile == comparison->before ? BEFORE : AFTER]
				 .charged_ns;
	return MAX(whole, 1);
}

static bool has_event(const struct profile *profile, event_id event)
{
	vec_for_each(&profile->events, each)
		if (*each == event)
			return true;
	return false;
}

static bool same_unit(const struct catalog *cat, event_id a, event_id b)
{
	return catalog_event(cat, a)->unit == catalog_event(cat, b)->unit;
}

/* One side may be cycles and the other cpu-clock, or folded stacks, which name no event. */
static bool first_events_match(const struct comparison *comparison)
{
	const struct catalog *cat = comparison->after->sink.cat;
	event_id before = comparison->before->events.items[0];
	event_id after = comparison->after->events.items[0];

	return event_is_sampled(cat, before) && event_is_sampled(cat, after) &&
	       !has_event(comparison->after, before) && !has_event(comparison->before, after) &&
	       (!comparison->absolute || same_unit(cat, before, after));
}

static void add_pair(struct comparison *comparison, event_id before, event_id after)
{
	double before_scale = 1 / comparison_whole(comparison, comparison->before, before);
	double after_scale = 1 / comparison_whole(comparison, comparison->after, after);

	if (comparison->absolute)
		after_scale = before_scale * (double)comparison_runs(comparison, BEFORE) /
			      (double)comparison_runs(comparison, AFTER);
	vec_push(&comparison->pairs,
		 (struct event_pair){ before, after, before_scale, after_scale });
}

/* A side that lacks waiting had none, unless it is too old or too foreign to have a wall time. */
static bool is_paired(const struct comparison *comparison, event_id event, int other)
{
	const struct profile *profile = other == BEFORE ? comparison->before : comparison->after;

	return has_event(profile, event) ||
	       (comparison->runs[other].wall_ns &&
		catalog_event_kind(profile->sink.cat, event) == EVENT_KIND_WAIT);
}

static void report_unpaired(const struct comparison *comparison, int side)
{
	const struct profile *profile = side == BEFORE ? comparison->before : comparison->after;

	for (size_t i = comparison->pairs.len; i < profile->events.len; i++)
		if (!is_paired(comparison, profile->events.items[i], !side))
			diag_print(
				"%s is left out: only the %s profile has it",
				catalog_event_name(profile->sink.cat, profile->events.items[i]).ptr,
				side == BEFORE ? "first" : "second");
}

/* An empty repeat would halve a mean, and so pass a gate. */
static bool check_not_empty(const struct comparison *comparison, int side, struct error *err)
{
	const struct profile *empty = side == BEFORE ? comparison->before : comparison->after;

	vec_for_each(&comparison->runs[side].list, run)
		if (!(*run)->events.len)
			empty = *run;
	return empty->events.len ||
	       error_set(err, "nothing to compare: in %sthe %s profile, %s",
			 comparison_runs(comparison, side) > 1 ? "a run of " : "",
			 side == BEFORE ? "first" : "second", profile_why_empty(empty));
}

bool comparison_pair(struct comparison *comparison, struct error *err)
{
	const struct profile *before = comparison->before, *after = comparison->after;

	if (!check_not_empty(comparison, BEFORE, err) || !check_not_empty(comparison, AFTER, err))
		return false;
	if (first_events_match(comparison))
		add_pair(comparison, before->events.items[0], after->events.items[0]);
	report_unpaired(comparison, BEFORE);
	report_unpaired(comparison, AFTER);
	vec_for_each(&after->events, event)
		if (is_paired(comparison, *event, BEFORE))
			add_pair(comparison, *event, *event);
	vec_for_each(&before->events, event)
		if (!has_event(after, *event) && is_paired(comparison, *event, AFTER))
			add_pair(comparison, *event, *event);
	return comparison->pairs.len ||
	       error_set(err, "nothing to compare: the profiles have no event in common");
}

void comparison_fini(struct comparison *comparison)
{
	for (struct runs *runs = comparison->runs; runs < comparison->runs + 2; runs++) {
		vec_for_each(&runs->list, run)
			profile_free(*run);
		vec_fini(&runs->list);
		profile_free(runs->sum);
	}
	vec_fini(&comparison->pairs);
}

uint64_t comparison_mean(const struct comparison *comparison, const struct event_pair *pair,
			 int side)
{
	struct event_total total = side == BEFORE ? profile_total(comparison->before, pair->before)
						  : profile_total(comparison->after, pair->after);

	return total.weight / comparison_runs(comparison, side);
}

void comparison_describe(const struct comparison *comparison, const struct event_pair *pair,
			 struct buf *to)
{
	const struct catalog *cat = comparison->after->sink.cat;
	uint64_t before = comparison_mean(comparison, pair, BEFORE);
	uint64_t after = comparison_mean(comparison, pair, AFTER);

	if (comparison_runs(comparison, AFTER) == 1)
		profile_describe_event(comparison->after, pair->after, to);
	else
		buf_printf(to, "%s: %s in the mean of %zu runs",
			   profile_event_title(comparison->after, pair->after).ptr,
			   amount_of(after, catalog_event_unit(cat, pair->after)).text,
			   comparison_runs(comparison, AFTER));
	buf_printf(to, ", before %s",
		   amount_of(before, catalog_event_unit(cat, pair->before)).text);
	if (pair->before != pair->after)
		buf_printf(to, " of %s", catalog_event_name(cat, pair->before).ptr);
	else if (before)
		buf_printf(to, " (%+.1f%%)", 100 * (fraction_of(after, before) - 1));
}
