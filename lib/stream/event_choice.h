/*
 * event_choice.h - which of a profile's samples are added up into one view.
 *
 * Events of one quantity and unit are one view: "cpu-clock:u" with "cpu-clock:k", the two PMUs of a
 * hybrid CPU, or the different clocks of recordings that were merged. But `perf record -e
 * cpu-clock,task-clock` samples the same time twice, so adding them all would double it. Names
 * cannot tell these cases apart, and the samples can: where two events of one quantity sample the
 * same process at the same time and privilege level, the later to start is a duplicate.
 *
 * Which events are wanted is known only once the input has ended. So a view gives each sample to
 * event_choice_add(), keeps its totals by the series that this returns, and after
 * event_choice_settle() asks which view each series belongs to.
 */
#pragma once

#include "base/cli.h"
#include "stream/record.h"

/* Finds the samples whose time another event has already counted. Zeroed is empty. */
struct duplicates {
	struct intern keys;
	VEC(struct sampled_by) by_key;
};

void duplicates_fini(struct duplicates *duplicates);

/* Give it the samples in the order of the stream. */
bool duplicates_check(struct duplicates *duplicates, const struct catalog *cat,
		      const struct record *rec);

/* Whether they have one quantity and unit, so that their weights can be added. */
bool events_measure_alike(const struct catalog *cat, event_id a, event_id b);

/*
 * Numbers with decimals are kept in millionths or billionths. If @fine is @coarse's quantity in
 * such a unit, this is how many of them make one of @coarse's. Otherwise it is 0.
 */
uint64_t event_parts_in(const struct catalog *cat, event_id coarse, event_id fine);

/* An event's own samples, or its duplicates. */
typedef uint32_t series_id;

#define NO_VIEW UINT32_MAX

struct event_choice {
	bool is_literal;     /* set it first: as stackcollapse-perf.pl, which joins no events */
	bool obeys_names;    /* likewise: "all", or two clocks by name, adds duplicates too */
	bool converts_units; /* likewise: its user multiplies by event_choice_scale() */
	VEC(event_id) order; /* as first seen */

	/* The rest is private. Zeroed is empty. */
	VEC(struct event_tally) tallies;
	struct duplicates duplicates;
};

void event_choice_fini(struct event_choice *choice);

series_id event_choice_add(struct event_choice *choice, const struct catalog *cat,
			   const struct record *sample);

/*
 * Whether --event @name can mean @event: by its name, that name without PMU, terms and modifiers,
 * its PMU or its kind. "wall" means CPU time and waiting.
 */
bool event_is_named_like(const struct catalog *cat, event_id event, const char *name);

/*
 * Chooses the events that @names, the values of --event, ask for. "all" is every event, and the
 * full name of an event is that one alone. With no names it is CPU time, with the GPU's if both
 * are in ns, or failing that the first event.
 *
 * Fails if that would add weights of different units, which @by_count never does.
 */
bool event_choice_settle(struct event_choice *choice, struct catalog *cat,
			 const struct cli_words *names, bool by_count, struct error *err);

/* The event that @series is shown under, or NO_VIEW. Joined events go by their quantity's name. */
event_id event_choice_view(const struct event_choice *choice, series_id series);

/* How many of the view's units are in one of the series' own. */
uint64_t event_choice_scale(const struct event_choice *choice, const struct catalog *cat,
			    series_id series);

/* Says on stderr which events the default left out, or which of @names matched none. */
void event_choice_explain(const struct event_choice *choice, const struct catalog *cat,
			  const struct cli_words *names);
