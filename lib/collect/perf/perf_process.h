/* perf_process.h - one running `perf record`, and the pipes through which it takes commands. */
#pragma once

#include "supervise/child.h"

struct perf_process {
	struct child *child;
	char *path;		/* of its output */
	int control_fd, ack_fd; /* -1 for a perf that takes no commands */
	unsigned unanswered;
	bool is_recording;
};

struct perf_spec {
	const char *perf;
	const char *path;
	const char *const *args; /* what follows "perf record -o PATH"; it ends with NULL */
	bool lacks_control;	 /* it is older than 5.12 */
	int orphan_signal;	 /* as in child.h */
};

/* Returns NULL and fills @err if perf could not be run. Later failures show as child->ended. */
struct perf_process *perf_process_start(struct session *session, const struct perf_spec *spec,
					struct error *err);

/* Kills it if it still runs. Accepts NULL. */
void perf_process_free(struct perf_process *perf);

/* Takes in its answers. Call it at each step(). */
void perf_process_poll(struct perf_process *perf);

/* Whether it is recording, and has carried out every command. */
bool perf_process_is_ready(const struct perf_process *perf);

/* Sends "enable EVENT" or the like, without waiting. */
PRINTF_LIKE(2, 3) void perf_process_tell(struct perf_process *perf, const char *command, ...);

/* Makes it write out what the kernel has buffered. */
void perf_process_flush(struct perf_process *perf);

/* Asks it to finish its file and end. */
void perf_process_stop(struct perf_process *perf);

/* Whether it ended as one that was asked to, or whose processes have all ended, does. */
bool perf_process_ended_well(const struct perf_process *perf);

/* Appends what it printed, without its chatter and its usage text. */
void perf_process_complaints(const struct perf_process *perf, struct buf *to);

/* Appends "perf was killed by SIGSEGV" or "perf exited with status 255: COMPLAINTS". */
void perf_process_describe_end(const struct perf_process *perf, struct buf *to);
