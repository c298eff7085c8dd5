/*
 * launcher.h - a waiting process from which each run of the command is born.
 *
 * Collectors attach to it before there is a command, and every run inherits their events, so no
 * run can start too early. The runs are children of perfrec itself, which waits for them.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"
#include "supervise/process.h"

struct launcher {
	pid_t pid;
	int socket;
};

struct launcher_spec {
	char **command;
	const struct pid_list *user_fds;
	const sigset_t *mask; /* the command's; the launcher keeps perfrec's */
	bool ignores_sigchld;
	bool lets_profilers_trace;
};

bool launcher_start(struct launcher *launcher, const struct launcher_spec *spec, struct error *err);

/* Ends it. A zeroed one is fine. */
void launcher_fini(struct launcher *launcher);

/* Starts a run, and returns its pid once it has called exec(). Or -1, and errno says why. */
pid_t launcher_run(const struct launcher *launcher);

/* Appends the descriptors above stderr that a program started now would inherit. */
void launcher_list_user_fds(struct pid_list *fds);

/* Closes @fds, stdin and stdout, both in the launcher and here. No run may follow. */
void launcher_release_user_fds(const struct launcher *launcher, const struct pid_list *fds);

/*
 * Whether the launcher too was sent @signal since this was last asked. It shares perfrec's
 * process group, so this tells Ctrl-C and `kill -- -PGID` from a signal for perfrec alone.
 */
bool launcher_saw_signal(const struct launcher *launcher, int signal);

/* Says that @program could not be run for the errno @failure. Returns a shell's status for that. */
int launcher_explain(const char *program, int failure);
