/*
 * events.h - which of a profile's events are added up into one picture.
 *
 * Tally every sample, choose once the input has ended, then ask about each event. Zeroed is empty.
 */
#pragma once

#include "base/cli.h"
#include "stream/record.h"

/* Whether @event is @name, or that with modifiers, terms or a PMU: "cpu_core/cycles,period=9/u". */
bool event_is_named_like(const struct catalog *cat, event_id event, const char *name);

struct event_tally {
	uint64_t samples;
	bool seen, chosen;
};

struct event_choice {
	VEC(struct event_tally) tallies; /* by event_id */
	VEC(event_id) order;		 /* as first seen */
};

void event_choice_fini(struct event_choice *choice);

static inline void event_choice_tally(struct event_choice *choice, const struct sample *sample)
{
	struct event_tally *tally = vec_at(&choice->tallies, sample->event);

	if (unlikely(!tally->seen))
		vec_push(&choice->order, sample->event);
	tally->seen = true;
	tally->samples += sample->count;
}

/*
 * Chooses the events that @names, the values of --event, ask for. "all" is every event, and
 * "cycles" stands for "cycles:u" or "cpu/cycles/" too if no event has just that name. Without
 * names it is the first event seen, except that a CPU clock and "gpu" go together.
 *
 * Fails if that would add weights of different units, which @by_count never does.
 */
bool event_choice_settle(struct event_choice *choice, const struct catalog *cat,
			 const struct cli_words *names, bool by_count, struct error *err);

static inline bool event_choice_has(const struct event_choice *choice, event_id event)
{
	return event < choice->tallies.len && choice->tallies.items[event].chosen;
}

/* Says on stderr which events the default left out, or which of @names matched none. */
void event_choice_explain(const struct event_choice *choice, const struct catalog *cat,
			  const struct cli_words *names);
