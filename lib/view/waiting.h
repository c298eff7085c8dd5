/*
 * waiting.h - whose waiting explains why a program is slow.
 *
 * Most waiting is nobody's problem: a pool's workers are parked until there is work, and a shell
 * waits for its command. Added up, that drowns the one thread that is stuck. So the threads that
 * matter are chosen first. That is the main thread if its own time tells the story, with any that
 * are about as busy. If it only waits for others, it is all the threads that are not parked.
 */
#pragma once

#include "view/own.h"
#include "view/profile.h"

struct wait_reason {
	name_id name; /* "[lock]" */
	uint64_t weight_ns;
};

enum wait_role { ROLE_NONE, ROLE_COUNTED, ROLE_ERRAND, ROLE_PARKED };

#define WAITING_KEEP (KEEP_STACK | KEEP_HOST | KEEP_PID | KEEP_TID)

/* Zeroed is empty. */
struct waiting {
	/* Of the threads that matter. With no waits in the profile, all is zero. */
	uint64_t running_ns, waiting_ns;
	char whose[48]; /* "the main thread", "the 8 busy threads" */
	size_t thread_count;
	VEC(struct wait_reason) reasons; /* heaviest first; they add up to @waiting_ns */

	uint64_t joining_ns; /* of that, the main thread's for the others, whose time it repeats */
	uint64_t parked_ns;  /* the waiting of threads that had nothing to do */

	/* Or 0: how much of the run one of them ran while the rest waited, as in a pipeline. */
	double saturation;

	/* The rest is private. */
	const struct tally *tallies;
	VEC(enum wait_role) roles; /* by tally */
};

/*
 * @profile has all its events, and keeps WAITING_KEEP. Its tallies must stay as they are while
 * @waiting is in use.
 */
void waiting_build(struct waiting *waiting, const struct profile *profile, struct own *own);
void waiting_fini(struct waiting *waiting);

/* Whether @tally, one of the profile's, is waiting that is part of the answer. */
bool waiting_counts(const struct waiting *waiting, const struct tally *tally);

/*
 * The same, or else waiting in the user's code by a thread that was started for a part of the run.
 * Whether that is in the answer depends on how long the rest took, which must not sway a
 * comparison.
 */
bool waiting_is_comparable(const struct waiting *waiting, const struct tally *tally);

/* Takes the waits of threads with nothing to do out of such a @profile, and returns their sum. */
uint64_t waiting_drop_parked(struct profile *profile, struct own *own);
