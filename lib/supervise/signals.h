/* signals.h - perfrec takes its signals from a descriptor, and hands the user's state on intact. */
#pragma once

#include <signal.h>

#include "base/error.h"

struct signals {
	int fd;
	sigset_t user_mask;
	bool user_ignores_sigchld;
	bool saw_ctrl_c;
};

/* Blocks the signals that would end perfrec, and SIGCHLD, for the rest of its life. */
bool signals_init(struct signals *signals, struct error *err);
void signals_fini(struct signals *signals);

/* The next that has arrived, but for SIGCHLD, which only makes @fd readable. 0 if there is none. */
int signals_take(struct signals *signals);

/*
 * Dies of SIGINT if Ctrl-C is what led to the shell status @status. A shell goes on with its loop
 * or script when a program merely exits with 130.
 */
void signals_die_of_ctrl_c(const struct signals *signals, int status);

/* Whether a user sends @signal to end something. */
bool signal_means_stop(int signal);

/* A status of waitpid() as a shell gives it. */
int signal_shell_status(int status);
