#include "view/comparison.h"

#include "base/diag.h"
#include "view/amount.h"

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
	double before_scale = 1 / (double)profile_total(comparison->before, before).weight;
	double after_scale = 1 / (double)profile_total(comparison->after, after).weight;

	vec_push(&comparison->pairs,
		 (struct event_pair){ before, after, before_scale,
				      comparison->absolute ? before_scale : after_scale });
}

static void report_unpaired(const struct profile *profile, const struct profile *other, size_t from,
			    const char *which)
{
	for (size_t i = from; i < profile->events.len; i++)
		if (!has_event(other, profile->events.items[i]))
			diag_print(
				"%s is left out: only the %s profile has it",
				catalog_event_name(profile->sink.cat, profile->events.items[i]).ptr,
				which);
}

bool comparison_pair(struct comparison *comparison, struct error *err)
{
	const struct profile *before = comparison->before, *after = comparison->after;

	if (!before->events.len || !after->events.len)
		return error_set(err, "nothing to compare: in the %s profile, %s",
				 before->events.len ? "second" : "first",
				 profile_why_empty(before->events.len ? after : before));
	if (first_events_match(comparison))
		add_pair(comparison, before->events.items[0], after->events.items[0]);
	report_unpaired(before, after, comparison->pairs.len, "first");
	report_unpaired(after, before, comparison->pairs.len, "second");
	vec_for_each(&after->events, event)
		if (has_event(before, *event))
			add_pair(comparison, *event, *event);
	return comparison->pairs.len ||
	       error_set(err, "nothing to compare: the profiles have no event in common");
}

void comparison_fini(struct comparison *comparison)
{
	vec_fini(&comparison->pairs);
}

void comparison_describe(const struct comparison *comparison, const struct event_pair *pair,
			 struct buf *to)
{
	const struct catalog *cat = comparison->after->sink.cat;
	uint64_t before = profile_total(comparison->before, pair->before).weight;
	uint64_t after = profile_total(comparison->after, pair->after).weight;

	profile_describe_event(comparison->after, pair->after, to);
	buf_printf(to, ", before %s",
		   amount_of(before, catalog_event_unit(cat, pair->before)).text);
	if (pair->before != pair->after)
		buf_printf(to, " of %s", catalog_event_name(cat, pair->before).ptr);
	else
		buf_printf(to, " (%+.1f%%)", 100 * (fraction_of(after, before) - 1));
}
