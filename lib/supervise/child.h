/*
 * child.h - a program that a collector runs: perf, py-spy, the power logger.
 *
 * It has a process group of its own, so Ctrl-C does not reach it, and none of the command's input,
 * output or added variables. It gets SIGINT if perfrec dies. Its samples are left out of the
 * profile. perfrec's loop reaps every process, so never call waitpid(), system() or popen() in a
 * collector.
 */
#pragma once

#include "supervise/session.h"

#define CHILD_MAX_FDS 8

struct child {
	struct session *session;
	pid_t pid;
	bool ended; /* kept up to date before each step() */
	int status; /* as waitpid() gives it, once ended */
	int messages_fd;
};

struct child_spec {
	const char *const *argv; /* argv[0] is a path, or is looked for on PATH */
	const char *stdout_path; /* created, private; NULL: stdout joins stderr */
	void (*prepare)(void);	 /* if not NULL, called in the new process before exec */
	const int *fds;		 /* become descriptors 3, 4 ... in the child */
	size_t fd_count;
	int orphan_signal; /* in place of that SIGINT */
};

/* Returns NULL and fills @err if the program could not be run. */
struct child *child_start(struct session *session, const struct child_spec *spec,
			  struct error *err);

/* Kills its process group if it still runs. Accepts NULL. */
void child_free(struct child *child);
DEFINE_AUTO(child)

/* Does nothing once it has ended. */
void child_signal(const struct child *child, int signal);

/* Blocks until it ends or @timeout_ns pass, and says which. For brief set-up commands only. */
bool child_wait(struct child *child, int64_t timeout_ns);

bool child_succeeded(const struct child *child);

/* Appends the first 64 KiB that it has written to stderr so far. */
void child_messages(const struct child *child, struct buf *to);

/* Reaps every process that has ended. Returns whether @pid was one, and then fills @status. */
bool child_reap_all(struct session *session, pid_t pid, int *status);

/* Appends "exited with status 1: ITS MESSAGES ON ONE LINE" or "was killed by SIGSEGV". */
void child_describe_end(const struct child *child, struct buf *to);

/* The two halves of that, for a caller that knows which messages matter. */
void child_describe_status(const struct child *child, struct buf *to);
void child_quote(struct slice messages, struct buf *to);
