/*
 * hotspots.h - an event's weight by the place where a user can act on it, for the summary.
 *
 * Whole stacks are too many to name one: thousands of them can have one cause. A stack's place is
 * the deepest line of the user's code. Without that it is, for work, the function that did it, and
 * for a wait or an allocation, the last few calls of the program before it went into the system.
 */
#pragma once

#include "view/view.h"

struct hotspot {
	name_id place; /* "score (etl.py:15)" */
	/* What most of it went on to: the library call or kernel, and the reason for a wait. Or 0.
	 */
	name_id callee, reason;
	const struct site *site; /* if the place is in the user's code */
	uint64_t count, weight, callee_weight, reason_weight;
};

/* Zeroed is empty. */
struct hotspots {
	VEC(struct hotspot) list; /* heaviest first */
	uint64_t weight;
};

/* Whether @stack ends in the reason for a wait, and not in code or a marker such as "[kernel]". */
bool ends_in_wait(const struct catalog *cat, struct stack stack);

/* Which tallies count. NULL @accepts takes all. */
struct tally_filter {
	bool (*accepts)(const struct tally *tally, void *context);
	void *context;
};

void hotspots_build(struct hotspots *hotspots, const struct view *view, event_id event,
		    struct tally_filter filter);
void hotspots_fini(struct hotspots *hotspots);
