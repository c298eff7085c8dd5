/* groups.h - a profile's weight by who ran it, and who stands out from the others. */
#pragma once

#include "view/profile.h"

enum group_by {
	GROUP_COMMS,
	GROUP_THREADS,
	GROUP_PROCESSES,
	GROUP_CONTAINERS,
	GROUP_DEVICES,
	GROUP_HOSTS,
	GROUP_RANKS,
};

struct group {
	name_id name; /* "rank 3 on node7" */
	uint64_t count, weight;
	int64_t named_ns; /* when it was last seen under its comm */
	struct interval times;
	bool straggles; /* well above the median, by more than chance */

	name_id comm;	 /* of a thread or a process */
	name_id uuid;	 /* of a device */
	name_id cmdline; /* of a process, or of the heaviest one that has a comm */
	uint64_t processes, heaviest_process; /* of a comm, or of a repeated command */
};

/* Zeroed is empty. */
struct groups {
	VEC(struct group) list; /* heaviest first */
	uint64_t median;	/* of peers; else 0 */
};

/* What a profile must keep for @by. */
unsigned groups_keep(enum group_by by);

/* Whether the groups should all do the same work, so that they have a median and stragglers. */
static inline bool groups_are_peers(enum group_by by)
{
	return by == GROUP_HOSTS || by == GROUP_RANKS;
}

void groups_build(struct groups *groups, const struct profile *profile, event_id event,
		  enum group_by by);
void groups_fini(struct groups *groups);

/* Makes one group of the processes that ran the same command, as a script's loop does. */
void groups_join_repeats(struct groups *processes, struct catalog *cat);

/*
 * Appends a command line with no directory before its program. Of a long one, such as a compiler's,
 * it keeps only the arguments that look like files, which are what tells one run from another.
 */
void cmdline_abridge(struct slice cmdline, struct buf *to);
