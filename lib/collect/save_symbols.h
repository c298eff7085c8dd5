/* save_symbols.h - copies into symbols/ what a process's frames need and what may vanish with it.
 */
#pragma once

#include "base/intern.h"
#include "supervise/session.h"

/* Set @session, and zero the rest. */
struct symbol_saver {
	struct session *session;
	struct intern seen; /* the binaries dealt with, by device and inode */
	VEC(struct held_log) logs;
	bool has_failed;
};

void symbol_saver_fini(struct symbol_saver *saver);

/* Whether @pid sees other files than perfrec does: it has a mount namespace or a root of its own.
 */
bool process_has_other_root(pid_t pid);

/* Copies the binaries that @pid has mapped, and holds its jitdump. */
void symbol_saver_take_binaries(struct symbol_saver *saver, pid_t pid);

/* Holds the perf map of @pid open, as it is still being written. False if it has none yet. */
bool symbol_saver_hold_perf_map(struct symbol_saver *saver, pid_t pid);

/* Copies what is held of @pid, or with 0 of every process, and lets go of it. */
void symbol_saver_release(struct symbol_saver *saver, pid_t pid);
