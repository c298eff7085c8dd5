/* spawn.h - runs perf with its stdout in a pipe, and keeps what it says on stderr. */
#pragma once

#include <sys/types.h>

#include "base/input.h"
#include "base/intern.h"

/* Zeroed is not started. */
struct spawned {
	struct input *text;	/* its stdout */
	int status;		/* as waitpid() gives it, after spawned_wait() */
	struct intern messages; /* likewise: the distinct lines of its stderr */
	pid_t pid;
	int messages_fd;
};

/* Kills it if it still runs, and leaves @perf zeroed. */
void spawned_fini(struct spawned *perf);

bool spawned_start(struct spawned *perf, const char *const *argv, struct error *err);
void spawned_wait(struct spawned *perf);

/* The signal that killed it, or 0. */
int spawned_signal(const struct spawned *perf);
