#include "record/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/diag.h"
#include "record/child.h"
#include "record/directory.h"

#define TICK_NS (100 * NS_PER_MS)
#define BRISK_TICK_NS (2 * NS_PER_MS)

#define for_each_collector(boss, slot)                                        \
	for (struct collector * *(slot) = (boss)->collectors;                 \
	     (slot) < (boss)->collectors + (boss)->collector_count; (slot)++) \
		if (*(slot))

static void discard(struct collector **slot)
{
	struct collector *collector = TAKE(*slot);

	collector->ops->free(collector);
}

static struct collector *construct(struct supervisor *boss, size_t index)
{
	struct collector *collector = collector_constructors[index](boss->session);

	if (collector)
		collector->session = boss->session;
	return collector;
}

bool supervisor_init(struct supervisor *boss, struct session *session,
		     const struct signals *signals, struct error *err)
{
	const struct record_options *options = session->options;

	*boss = (struct supervisor){ .session = session, .signals = signals };
	while (collector_constructors[boss->collector_count])
		boss->collector_count++;
	boss->collectors = xcalloc(boss->collector_count, sizeof(struct collector *));
	for (size_t i = 0; i < boss->collector_count; i++)
		boss->collectors[i] = construct(boss, i);
	if (!options->command)
		return true;

	struct launcher_spec spec = { .command = options->command,
				      .mask = &signals->user_mask,
				      .ignores_sigchld = signals->user_ignores_sigchld,
				      .lets_profilers_trace = options->runtime != RUNTIME_NONE };

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!launcher_start(&boss->launcher, &spec, err))
		return false;
	session->launcher = boss->launcher.pid;
	session_label(session, session->launcher, LABEL_PROFILER, SLICE(LAUNCHER_COMM));
	return true;
}

void supervisor_fini(struct supervisor *boss)
{
	for_each_collector(boss, slot) discard(slot);
	launcher_fini(&boss->launcher);
	free(TAKE(boss->collectors));
	boss->collector_count = 0;
}

static void label_number(struct supervisor *boss, const char *key, uint64_t value)
{
	char text[NUMBER_MAX_LEN];

	session_label(boss->session, boss->run, key, slice_between(text, number_put(text, value)));
}

static void handle_signals(struct supervisor *boss)
{
	int status;

	for (int signal; (signal = signals_take(boss->signals));) {
		bool went_to_group = launcher_saw_signal(&boss->launcher, signal);

		if (signal_means_stop(signal))
			boss->stop_signal = signal;
		if (boss->run && (!went_to_group || getpgid(boss->run) != getpgrp()))
			kill(boss->run, signal);
	}
	if (child_reap_all(boss->session, boss->run, &status)) {
		boss->run_status = signal_shell_status(status);
		label_number(boss, "exit", (uint64_t)boss->run_status);
		boss->run = 0;
	}
}

static void sleep_until_news(const struct supervisor *boss, int64_t longest_ns)
{
	VEC(struct pollfd) fds = { 0 };

	vec_push(&fds, (struct pollfd){ .fd = boss->signals->fd, .events = POLLIN });
	vec_for_each(&boss->session->watched, fd)
		vec_push(&fds, (struct pollfd){ .fd = *fd, .events = POLLIN });
	ppoll(fds.items, fds.len, &(struct timespec){ .tv_nsec = MAX(longest_ns, 0) }, NULL);
	vec_fini(&fds);
}

static void turn(struct supervisor *boss, int64_t longest_ns)
{
	writer_flush(boss->session->writer);
	sleep_until_news(boss, longest_ns);
	handle_signals(boss);
	for_each_collector(boss,
			   slot) if ((*slot)->state != COLLECTOR_DONE && (*slot)->ops->step)(*slot)
		->ops->step(*slot);
}

static bool any_is(const struct supervisor *boss, enum collector_state state)
{
	for_each_collector(boss, slot) if ((*slot)->state == state) return true;
	return false;
}

/* Waits for the collectors to leave @state, and frees the ones that are too slow. */
static void await(struct supervisor *boss, enum collector_state state)
{
	int64_t timeout_ns = boss->session->options->timeout_ns, began_ns = clock_now_ns();
	bool is_start = state == COLLECTOR_STARTING;

	for (turn(boss, 0); any_is(boss, state) && clock_now_ns() - began_ns < timeout_ns;) {
		if (is_start && boss->stop_signal)
			return;
		turn(boss, BRISK_TICK_NS);
	}
	for_each_collector(boss, slot)
	{
		if ((*slot)->state != state)
			continue;
		session_lose(boss->session, "perfrec", "data",
			     "timed out: the %s collector %s after %g s (--timeout)",
			     (*slot)->ops->name, is_start ? "was not ready" : "had not finished",
			     (double)timeout_ns / NS_PER_SECOND);
		discard(slot);
	}
}

static void start_one(struct collector *collector)
{
	collector->state = collector->ops->start ? COLLECTOR_STARTING : COLLECTOR_READY;
	if (collector->ops->start)
		collector->ops->start(collector);
}

void supervisor_start(struct supervisor *boss)
{
	for_each_collector(boss, slot) start_one(*slot);
	await(boss, COLLECTOR_STARTING);
}

void supervisor_restart(struct supervisor *boss, bool is_retry)
{
	for_each_collector(boss, slot)
	{
		if (is_retry && (*slot)->ops->is_per_attempt) {
			discard(slot);
			*slot = construct(boss, (size_t)(slot - boss->collectors));
			if (*slot)
				start_one(*slot);
		} else if ((*slot)->state == COLLECTOR_READY && (*slot)->ops->rerun) {
			(*slot)->ops->rerun(*slot);
		}
	}
	await(boss, COLLECTOR_STARTING);
}

bool supervisor_is_recording(const struct supervisor *boss)
{
	for_each_collector(boss, slot) if ((*slot)->state == COLLECTOR_READY &&
					   !(*slot)->ops->is_auxiliary) return true;
	return false;
}

bool supervisor_launch(struct supervisor *boss)
{
	pid_t pid = launcher_run(&boss->launcher);

	if (pid < 0) {
		boss->run_status = launcher_explain(boss->session->options->command[0], errno);
		return false;
	}
	boss->run = pid;
	boss->session->has_launched = true;
	boss->session->targets_expire_ns = 0;
	label_number(boss, LABEL_RUN, ++boss->runs);
	return true;
}

static bool has_more_to_wait_for(const struct supervisor *boss)
{
	const struct session *session = boss->session;

	if (session->options->command)
		return boss->run;
	return !boss->stop_signal && supervisor_is_recording(boss) &&
	       (!session->attached.len || session_attached_are_alive(session));
}

bool supervisor_wait(struct supervisor *boss, int64_t deadline_ns)
{
	while (has_more_to_wait_for(boss)) {
		int64_t left_ns = deadline_ns - clock_now_ns();

		if (left_ns <= 0)
			return false;
		turn(boss, MIN(left_ns, TICK_NS));
	}
	return true;
}

void supervisor_stop(struct supervisor *boss, bool only_per_attempt)
{
	for_each_collector(boss, slot)
	{
		struct collector *collector = *slot;

		if (collector->state == COLLECTOR_DONE ||
		    (only_per_attempt && !collector->ops->is_per_attempt))
			continue;
		collector->state = collector->ops->stop ? COLLECTOR_STOPPING : COLLECTOR_DONE;
		if (collector->ops->stop)
			collector->ops->stop(collector);
	}
	await(boss, COLLECTOR_STOPPING);
}
