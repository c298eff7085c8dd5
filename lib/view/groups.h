/* groups.h - a profile's weight by who ran it, and who stands out from the others. */
#pragma once

#include "view/top.h"

struct group {
	name_id name; /* "rank 3 on node7" */
	name_id comm; /* of a thread or a process */
	uint64_t count, weight;
	struct interval times;
	bool straggles; /* well above the median, by more than chance */
};

/* Zeroed is empty. */
struct groups {
	VEC(struct group) list; /* heaviest first */
	uint64_t median;	/* of peers; else 0 */
};

/* What a profile must keep for @by, which is BY_THREAD or later. */
unsigned groups_keep(enum top_by by);

/* Whether the groups should all do the same work, so that they have a median and stragglers. */
static inline bool groups_are_peers(enum top_by by)
{
	return by == BY_HOST || by == BY_RANK;
}

void groups_build(struct groups *groups, const struct profile *profile, event_id event,
		  enum top_by by);
void groups_fini(struct groups *groups);
