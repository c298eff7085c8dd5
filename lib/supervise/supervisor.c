#include "supervise/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/diag.h"
#include "recording/directory.h"
#include "recording/labels.h"
#include "supervise/child.h"

#define TICK_NS (100 * NS_PER_MS)
#define FIRST_TICK_NS (10 * NS_PER_MS) /* a run changes most when it is young */
#define BRISK_TICK_NS (2 * NS_PER_MS)

/* Asking a cluster's file system is dear, so the checks of the disk grow rarer with age. */
#define DISK_CHECKS_PER_AGE 8
#define LONGEST_DISK_CHECK_GAP_NS (10 * NS_PER_SECOND)

/* Points @slot at each place that has a collector. */
#define for_each_collector(sup, slot)          \
	vec_for_each(&(sup)->collectors, slot) \
		if (*(slot))

static void discard(struct collector **slot)
{
	struct collector *collector = TAKE(*slot);

	collector->ops->free(collector);
}

bool supervisor_init(struct supervisor *sup, struct session *session, struct signals *signals,
		     struct error *err)
{
	const struct record_options *options = session->options;

	*sup = (struct supervisor){ .session = session,
				    .signals = signals,
				    .began_ns = clock_now_ns() };
	launcher_list_user_fds(&sup->user_fds);
	for (size_t i = 0; collector_constructors[i]; i++)
		vec_push(&sup->collectors, collector_constructors[i](session));
	if (!options->command)
		return true;

	struct launcher_spec spec = { .command = options->command,
				      .user_fds = &sup->user_fds,
				      .mask = &signals->user_mask,
				      .ignores_sigchld = signals->user_ignores_sigchld,
				      .lets_profilers_trace = options->runtime != RUNTIME_NONE };

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!launcher_start(&sup->launcher, &spec, err))
		return false;
	session->launcher = sup->launcher.pid;
	session_label(session, session->launcher, LABEL_PROFILER, SLICE(LAUNCHER_COMM));
	return true;
}

void supervisor_fini(struct supervisor *sup)
{
	for_each_collector(sup, slot)
		discard(slot);
	launcher_fini(&sup->launcher);
	pid_list_fini(&sup->user_fds);
	vec_fini(&sup->collectors);
}

static void label_number(struct supervisor *sup, const char *key, uint64_t value)
{
	char text[NUMBER_MAX_LEN];

	session_label(sup->session, sup->run, key, slice_between(text, number_put(text, value)));
}

static void handle_signals(struct supervisor *sup)
{
	int status;

	for (int signal; (signal = signals_take(sup->signals));) {
		bool went_to_group = launcher_saw_signal(&sup->launcher, signal);

		if (signal_means_stop(signal))
			sup->stop_signal = signal;
		if (sup->run && (!went_to_group || getpgid(sup->run) != getpgrp()))
			kill(sup->run, signal);
	}
	if (child_reap_all(sup->session, sup->run, &status)) {
		sup->run_status = signal_shell_status(status);
		label_number(sup, "exit", (uint64_t)sup->run_status);
		sup->run = 0;
	}
}

static void sleep_until_news(const struct supervisor *sup, int64_t longest_ns)
{
	VEC(struct pollfd) fds = { 0 };

	vec_push(&fds, (struct pollfd){ .fd = sup->signals->fd, .events = POLLIN });
	vec_for_each(&sup->session->watched, fd)
		vec_push(&fds, (struct pollfd){ .fd = *fd, .events = POLLIN });
	ppoll(fds.items, fds.len, &(struct timespec){ .tv_nsec = MAX(longest_ns, 0) }, NULL);
	vec_fini(&fds);
}

static void turn(struct supervisor *sup, int64_t longest_ns)
{
	writer_flush(sup->session->writer);
	sleep_until_news(sup, longest_ns);
	handle_signals(sup);
	for_each_collector(sup, slot)
		if ((*slot)->state != COLLECTOR_NEW && (*slot)->state != COLLECTOR_DONE &&
		    (*slot)->ops->step)
			(*slot)->ops->step(*slot);
}

static bool any_is(const struct supervisor *sup, enum collector_state state)
{
	for_each_collector(sup, slot)
		if ((*slot)->state == state)
			return true;
	return false;
}

/* Waits for the collectors to leave @state, and frees the ones that are too slow. */
static void await(struct supervisor *sup, enum collector_state state)
{
	int64_t timeout_ns = sup->session->options->timeout_ns, began_ns = clock_now_ns();
	bool is_start = state == COLLECTOR_STARTING;

	for (turn(sup, 0); any_is(sup, state) && clock_now_ns() - began_ns < timeout_ns;) {
		if (is_start && sup->stop_signal)
			return;
		turn(sup, BRISK_TICK_NS);
	}
	for_each_collector(sup, slot) {
		if ((*slot)->state != state)
			continue;
		session_lose(sup->session, "perfrec", "data",
			     "timed out: the %s collector %s after %g s (--timeout)",
			     (*slot)->ops->name, is_start ? "was not ready" : "had not finished",
			     (double)timeout_ns / NS_PER_SECOND);
		discard(slot);
	}
}

static void start_new(struct supervisor *sup, bool starts_last)
{
	for_each_collector(sup, slot) {
		struct collector *collector = *slot;

		if (collector->state != COLLECTOR_NEW || collector->ops->starts_last != starts_last)
			continue;
		collector->state = collector->ops->start ? COLLECTOR_STARTING : COLLECTOR_READY;
		if (collector->ops->start)
			collector->ops->start(collector);
	}
	await(sup, COLLECTOR_STARTING);
}

void supervisor_start(struct supervisor *sup)
{
	start_new(sup, false);
	start_new(sup, true);
}

void supervisor_restart(struct supervisor *sup, bool is_retry)
{
	for_each_collector(sup, slot) {
		if (is_retry && (*slot)->ops->is_per_attempt) {
			discard(slot);
			*slot = collector_constructors[slot - sup->collectors.items](sup->session);
		} else if ((*slot)->state == COLLECTOR_READY && (*slot)->ops->rerun) {
			(*slot)->ops->rerun(*slot);
		}
	}
	supervisor_start(sup);
}

bool supervisor_is_recording(const struct supervisor *sup)
{
	for_each_collector(sup, slot)
		if ((*slot)->state == COLLECTOR_READY && !(*slot)->ops->is_auxiliary)
			return true;
	return false;
}

bool supervisor_launch(struct supervisor *sup)
{
	int64_t began_ns = clock_now_ns();
	pid_t pid = launcher_run(&sup->launcher);

	if (pid < 0) {
		sup->run_status = launcher_explain(sup->session->options->command[0], errno);
		return false;
	}
	sup->session->recorded_ns += clock_now_ns() - began_ns;
	sup->run = pid;
	sup->session->has_launched = true;
	sup->session->targets_expire_ns = 0;
	label_number(sup, LABEL_RUN, ++sup->runs);
	return true;
}

static bool has_more_to_wait_for(const struct supervisor *sup)
{
	const struct session *session = sup->session;

	if (session->options->command)
		return sup->run;
	return !sup->stop_signal && supervisor_is_recording(sup) &&
	       (!session->attached.len || session_attached_are_alive(session));
}

/* The command may need that space for its results, and the report will. */
static void guard_disk(struct supervisor *sup)
{
	int64_t now_ns = clock_now_ns();

	if (now_ns < sup->next_disk_check_ns || !supervisor_is_recording(sup))
		return;
	sup->next_disk_check_ns = now_ns + MIN((now_ns - sup->began_ns) / DISK_CHECKS_PER_AGE,
					       LONGEST_DISK_CHECK_GAP_NS);
	if (!directory_crowds_disk(sup->session->dir))
		return;
	session_lose(sup->session, "perfrec", "later samples",
		     "the disk is nearly full, so recording stopped after %.1f s; choose another "
		     "-o, or set --max-disk",
		     (double)(now_ns - sup->began_ns) / NS_PER_SECOND);
	supervisor_stop(sup, false);
}

bool supervisor_wait(struct supervisor *sup, int64_t deadline_ns)
{
	for (int64_t began_ns = clock_now_ns(); has_more_to_wait_for(sup);) {
		int64_t now_ns = clock_now_ns(), left_ns = deadline_ns - now_ns;

		if (left_ns <= 0)
			return false;
		turn(sup, MIN(left_ns, MIN(MAX(now_ns - began_ns, FIRST_TICK_NS), TICK_NS)));
		if (has_more_to_wait_for(sup))
			guard_disk(sup);
		sup->session->recorded_ns += clock_now_ns() - now_ns;
	}
	return true;
}

void supervisor_tend(struct supervisor *sup)
{
	int64_t began_ns = clock_now_ns();

	turn(sup, TICK_NS);
	guard_disk(sup);
	sup->session->recorded_ns += clock_now_ns() - began_ns;
}

void supervisor_release_descriptors(struct supervisor *sup)
{
	if (!sup->has_released_fds)
		launcher_release_user_fds(&sup->launcher, &sup->user_fds);
	sup->has_released_fds = true;
}

void supervisor_stop(struct supervisor *sup, bool only_per_attempt)
{
	for_each_collector(sup, slot) {
		struct collector *collector = *slot;

		if (collector->state == COLLECTOR_DONE ||
		    (only_per_attempt && !collector->ops->is_per_attempt))
			continue;
		collector->state = collector->ops->stop ? COLLECTOR_STOPPING : COLLECTOR_DONE;
		if (collector->ops->stop)
			collector->ops->stop(collector);
	}
	await(sup, COLLECTOR_STOPPING);
}
