/*
 * attachment.h - the processes that a perf is attached to, and the ones that slipped past it.
 *
 * perf follows what its processes start once it is recording. A thread born while it was still
 * starting is neither on its list nor followed. Most of those are gone in a moment, and for the
 * rest it takes a new perf.
 */
#pragma once

#include "base/map.h"
#include "supervise/session.h"

/* Zeroed is empty. */
struct attachment {
	struct pid_list pids;
	struct map threads;	    /* of @pids, when they were listed */
	struct pid_list latecomers; /* threads */
};

void attachment_fini(struct attachment *attachment);

/*
 * Before perf starts: lists the targets that may be sampled, and the launcher if it is one. With
 * @only_lasting, those that the last list lacked are left out, and so become latecomers.
 */
void attachment_list(struct attachment *attachment, const struct session *session,
		     bool only_lasting);

/* Whether -p has nothing left to sample, which makes perf end by itself. */
bool attachment_is_over(const struct session *session);

/* Once perf records: finds the threads born since. */
void attachment_find_latecomers(struct attachment *attachment, const struct session *session);

/* How many of those are still alive. It then forgets them. */
size_t attachment_take_latecomers(struct attachment *attachment);
