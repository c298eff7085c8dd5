/*
 * deferred.h - samples that wait for the user's part of their call chain.
 *
 * From Linux 6.19 a sample's chain may end in a cookie. The rest follows in a record of its own,
 * when the thread goes back to user mode.
 */
#pragma once

#include "base/buf.h"
#include "import/perfdata/decode.h"

/* Set @release, and zero the rest. */
struct deferred {
	/* Gets each sample back, with an empty @user_chain if that never came. */
	void (*release)(struct deferred *deferred, const struct perf_record *sample,
			struct slice user_chain);
	struct map place_by_tid; /* in @threads, plus 1 */
	VEC(struct waiting_thread) threads;
	uint64_t unanswered;
};

void deferred_fini(struct deferred *deferred);

/* Keeps the sample @rec and returns true, if its chain ends in a cookie. */
bool deferred_hold(struct deferred *deferred, const struct perf_events *events,
		   const struct perf_record *rec);

/* Releases the samples of @rec's thread. @rec is a deferred chain, or the thread's exit. */
void deferred_answer(struct deferred *deferred, const struct perf_events *events,
		     const struct perf_record *rec);

void deferred_release_all(struct deferred *deferred, const struct perf_events *events);
