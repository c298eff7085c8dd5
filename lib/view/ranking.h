/* ranking.h - the self and total weight of each function, source line, binary or module. */
#pragma once

#include "view/view.h"

enum ranking_by {
	RANK_FUNCTIONS,
	RANK_LINES,
	RANK_BINARIES,
	RANK_OWN_FUNCTIONS, /* a stack's self weight goes to its deepest frame of the user's */
	RANK_OWN_LINES,
	RANK_MODULES, /* to its innermost nn.Module, or else its deepest frame that is no system's
		       */
};

static inline bool ranks_own_code(enum ranking_by by)
{
	return by == RANK_OWN_FUNCTIONS || by == RANK_OWN_LINES;
}

/* What a table calls its rows: "FUNCTION". */
const char *ranking_heading(enum ranking_by by);

enum ranking_order { ORDER_SELF, ORDER_TOTAL };

struct ranked {
	name_id name;
	enum code_kind kind;
	enum code_owner owner;
	uint64_t self;	/* of the stacks that end in it */
	uint64_t total; /* of the stacks that have it, once each however deep it recurses */
	uint64_t self_count, total_count;
};

/* Zeroed is empty. */
struct ranking {
	VEC(struct ranked) rows;
};

/*
 * Fills @ranking from the samples of @event, heaviest first and then by name. The profile needs
 * KEEP_STACK. Samples with no stack count under "[unknown]".
 */
void ranking_build(struct ranking *ranking, const struct view *view, event_id event,
		   enum ranking_by by, enum ranking_order order);
void ranking_fini(struct ranking *ranking);

/*
 * The same by total weight, but without the rows that only pass their weight on. Those are others'
 * code that leads to the user's, such as _start or an interpreter's loop, and others' code that the
 * user's does not call and that gives nearly all to one callee.
 */
void ranking_build_pruned(struct ranking *ranking, const struct view *view, event_id event,
			  enum ranking_by by);
