#include "stream/event_choice.h"

#include <inttypes.h>

#include "base/diag.h"

void event_choice_fini(struct event_choice *choice)
{
	vec_fini(&choice->tallies);
	vec_fini(&choice->order);
}

static bool is_named(const struct catalog *cat, event_id event, const char *name)
{
	return slice_equal(catalog_event_name(cat, event), slice_of(name));
}

/* @name without perf's modifiers, as in "cycles:ppp". The letters are those of perf-list(1). */
static struct slice without_modifiers(struct slice name)
{
	const char *colon = slice_find_last(name, ':');

	if (!colon || colon + 1 + strspn(colon + 1, "ukhIGHpPSDWebR") != slice_end(name))
		return name;
	return slice_between(name.ptr, colon);
}

bool event_is_named_like(const struct catalog *cat, event_id event, const char *name)
{
	struct slice rest = without_modifiers(catalog_event_name(cat, event));
	struct slice part, first_term;

	for (int i = 0; i < 2 && slice_split(&rest, '/', &part); i++) {
		slice_split(&part, ',', &first_term);
		if (slice_equal(first_term, slice_of(name)))
			return true;
	}
	return is_named(cat, event, name);
}

static bool is_meant_by(const struct event_choice *choice, const struct catalog *cat,
			event_id event, const char *name)
{
	if (!strcmp(name, "all"))
		return true;
	vec_for_each(&choice->order, other)
		if (is_named(cat, *other, name))
			return is_named(cat, event, name);
	return event_is_named_like(cat, event, name);
}

static bool is_cpu_clock(const struct catalog *cat, event_id event)
{
	return slice_equal(catalog_event_unit(cat, event), SLICE(UNIT_NS)) &&
	       !is_named(cat, event, EVENT_GPU) && !is_named(cat, event, EVENT_GPU_IDLE);
}

static void choose_default(struct event_choice *choice, const struct catalog *cat, bool by_count)
{
	event_id first = choice->order.items[0];

	/* Runs that were printed with and without periods give one name two units. */
	vec_for_each(&choice->order, other)
		choice->tallies.items[*other].chosen =
			*other == first || (by_count && catalog_event(cat, *other)->name ==
								catalog_event(cat, first)->name);
	vec_for_each(&choice->order, other) {
		if ((is_cpu_clock(cat, first) && is_named(cat, *other, EVENT_GPU)) ||
		    (is_named(cat, first, EVENT_GPU) && is_cpu_clock(cat, *other))) {
			choice->tallies.items[*other].chosen = true;
			return;
		}
	}
}

static bool check_units(const struct event_choice *choice, const struct catalog *cat,
			struct error *err)
{
	const event_id *first = NULL;

	vec_for_each(&choice->order, event) {
		if (!event_choice_has(choice, *event))
			continue;
		if (!first)
			first = event;
		if (catalog_event(cat, *event)->unit != catalog_event(cat, *first)->unit)
			return error_set(err,
					 "cannot add %s (%s) to %s (%s): their units differ; "
					 "choose one with --event, or weigh by --count",
					 catalog_event_name(cat, *event).ptr,
					 catalog_event_unit(cat, *event).ptr,
					 catalog_event_name(cat, *first).ptr,
					 catalog_event_unit(cat, *first).ptr);
	}
	return true;
}

bool event_choice_settle(struct event_choice *choice, const struct catalog *cat,
			 const struct cli_words *names, bool by_count, struct error *err)
{
	if (!names->len && choice->order.len)
		choose_default(choice, cat, by_count);
	vec_for_each(names, name)
		vec_for_each(&choice->order, event)
			if (is_meant_by(choice, cat, *event, *name))
				choice->tallies.items[*event].chosen = true;
	return by_count || check_units(choice, cat, err);
}

/* Appends "cycles (12 samples), ..." for the events that were, or were not, @chosen. */
static void list_events(const struct event_choice *choice, const struct catalog *cat, bool chosen,
			struct buf *to)
{
	vec_for_each(&choice->order, event) {
		const struct event_tally *tally = &choice->tallies.items[*event];
		struct slice name = catalog_event_name(cat, *event);

		if (tally->chosen == chosen)
			buf_printf(to, "%s%s (%" PRIu64 " sample%s)", to->len ? ", " : "",
				   name.len ? name.ptr : "an unnamed event", tally->samples,
				   tally->samples == 1 ? "" : "s");
	}
}

static bool matches_any(const struct event_choice *choice, const struct catalog *cat,
			const char *name)
{
	vec_for_each(&choice->order, event)
		if (is_meant_by(choice, cat, *event, name))
			return true;
	return false;
}

void event_choice_explain(const struct event_choice *choice, const struct catalog *cat,
			  const struct cli_words *names)
{
	SCOPED(buf) kept = { 0 };
	SCOPED(buf) left = { 0 };

	list_events(choice, cat, true, &kept);
	list_events(choice, cat, false, &left);
	if (!names->len && left.len)
		diag_print("showing %s; left out %s; choose with --event", buf_string(&kept),
			   buf_string(&left));
	vec_for_each(names, name)
		if (choice->order.len && !matches_any(choice, cat, *name))
			diag_print("no event is named %s; the input has %s%s%s", *name,
				   buf_string(&kept), kept.len && left.len ? ", " : "",
				   buf_string(&left));
}
