/*
 * switch_family.h - one log of context switches for the command and all that it starts.
 *
 * Between two threads that inherited the same events, the kernel leaves perf's timers running. An
 * event of a thread's own ends that, and made a ping-pong in a VM take 2.3 times as long. So this
 * log is inherited too, and lies idle until a thread is followed.
 */
#pragma once

#include "base/map.h"
#include "collect/runtime/switches.h"

/* Zeroed has no members. */
struct switch_family {
	VEC(int) fds; /* one for each CPU, until their rings are mapped */
	VEC(struct switch_ring) rings;
	struct map followed; /* by tid: a struct switches *, or NULL */
	bool exists;
};

/* Call it before @ancestor forks. If it fails, no member can be followed. */
void switch_family_init(struct switch_family *family, pid_t ancestor);
void switch_family_fini(struct switch_family *family);

/* Has the switches of a member added to @switches, which is borrowed until it is unfollowed. */
bool switch_family_follow(struct switch_family *family, struct switches *switches);
void switch_family_unfollow(struct switch_family *family, const struct switches *switches);

/* Adds all that have been logged. */
void switch_family_drain(struct switch_family *family);
