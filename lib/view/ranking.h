/* ranking.h - the self and total weight of each function, source line or binary. */
#pragma once

#include "view/functions.h"
#include "view/profile.h"

enum ranking_by { RANK_FUNCTIONS, RANK_LINES, RANK_BINARIES };
enum ranking_order { ORDER_SELF, ORDER_TOTAL };

struct ranked {
	name_id name;
	enum code_kind kind;
	uint64_t self;	/* of the stacks that end in it */
	uint64_t total; /* of the stacks that have it, once each however deep it recurses */
	uint64_t self_count, total_count;
};

/* Zeroed is empty. */
struct ranking {
	VEC(struct ranked) rows;
};

/*
 * Fills @ranking from the samples of @event, heaviest first and then by name. @profile needs
 * KEEP_STACK. Samples with no stack count under "[unknown]".
 */
void ranking_build(struct ranking *ranking, const struct profile *profile,
		   struct functions *functions, event_id event, enum ranking_by by,
		   enum ranking_order order);
void ranking_fini(struct ranking *ranking);
