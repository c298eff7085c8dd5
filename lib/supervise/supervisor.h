/* supervisor.h - the loop that tends the collectors, the command and the signals. */
#pragma once

#include "supervise/collector.h"
#include "supervise/launcher.h"
#include "supervise/signals.h"

struct supervisor {
	struct session *session;
	struct signals *signals;
	struct launcher launcher;
	struct pid_list user_fds; /* those above stderr that the command inherits */
	bool has_released_fds;
	VEC(struct collector *) collectors; /* by place in collector_constructors; or NULL */

	int64_t began_ns, next_disk_check_ns;

	uint64_t runs;
	pid_t run;	 /* the command, while it runs */
	int run_status;	 /* of the last run, as a shell gives it */
	int stop_signal; /* the last that asked for an end, or 0 */
};

/* Makes the collectors and, if there is a command, its launcher. */
bool supervisor_init(struct supervisor *sup, struct session *session, struct signals *signals,
		     struct error *err);
void supervisor_fini(struct supervisor *sup);

/* Starts the collectors, and waits until each is ready, has failed or is out of time. */
void supervisor_start(struct supervisor *sup);

/* The same before a later run. With @is_retry the per-attempt ones, which have stopped, are new. */
void supervisor_restart(struct supervisor *sup, bool is_retry);

/* Whether any collector that is of use by itself is at work. */
bool supervisor_is_recording(const struct supervisor *sup);

/* Starts a run. If that fails, it says why and sets @run_status. */
bool supervisor_launch(struct supervisor *sup);

/* Tends everything until the run has ended; or if there is none, the targets, or on a signal. */
bool supervisor_wait(struct supervisor *sup, int64_t deadline_ns); /* false at the deadline */

/* Tends everything once, as soon as there is news. */
void supervisor_tend(struct supervisor *sup);

/*
 * Once no other run will need them, closes our copies of the command's descriptors, but for stderr.
 * Then the other end of a pipe sees the command close it, and a lock is freed when it would be.
 */
void supervisor_release_descriptors(struct supervisor *sup);

/* Stops all the collectors or the per-attempt ones, and waits for them. */
void supervisor_stop(struct supervisor *sup, bool only_per_attempt);
