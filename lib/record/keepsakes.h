/* keepsakes.h - copies into symbols/ what a process's frames need and what may vanish with it. */
#pragma once

#include "base/intern.h"
#include "record/session.h"

/* Set @session, and zero the rest. */
struct keepsakes {
	struct session *session;
	struct intern seen; /* the binaries dealt with, by device and inode */
	VEC(struct held_log) logs;
	bool has_failed;
};

void keepsakes_fini(struct keepsakes *keep);

/* Whether @pid sees other files than perfrec does: it has a mount namespace or a root of its own.
 */
bool keepsakes_are_foreign(pid_t pid);

/* Copies the binaries that @pid has mapped, and holds its jitdump. */
void keepsakes_take_binaries(struct keepsakes *keep, pid_t pid);

/* Holds the perf map of @pid open, as it is still being written. False if it has none yet. */
bool keepsakes_hold_perf_map(struct keepsakes *keep, pid_t pid);

/* Copies what is held of @pid, or with 0 of every process, and lets go of it. */
void keepsakes_release(struct keepsakes *keep, pid_t pid);
