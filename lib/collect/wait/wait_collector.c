#include "collect/wait/wait_collector.h"

#include "collect/kernel.h"
#include "collect/wait/observer.h"
#include "recording/recording.h"

#define SOURCE "wait"
#define WHAT "waiting time"

struct wait_collector {
	struct collector base;
	struct collector_ops ops;
	struct observer *observer;
};

static struct wait_collector *wait_of(struct collector *base)
{
	return CONTAINER_OF(base, struct wait_collector, base);
}

static void wait_start(struct collector *base)
{
	struct session *session = base->session;
	AUTO_FREE char *folder = session_path(session, RECORDING_WAIT);
	struct tracked tracked = { 0 };
	struct error err;

	if (session_follows_command(session))
		tracked.launcher = session->launcher;
	else
		session_find_targets(session, &tracked.processes);
	if (session_make_folder(session, RECORDING_WAIT, &err))
		wait_of(base)->observer = observer_start(folder, &tracked, &err);
	pid_list_fini(&tracked.processes);
	base->state = wait_of(base)->observer ? COLLECTOR_READY : COLLECTOR_DONE;
	if (base->state == COLLECTOR_DONE)
		session_note(session, SOURCE, "waiting time is not recorded: %s", err.message);
}

static void relay_notes(struct collector *base)
{
	SCOPED(buf) notes = { 0 };

	observer_take_notes(wait_of(base)->observer, &notes);
	for (struct slice rest = buf_slice(&notes), line; slice_split(&rest, '\n', &line);)
		if (line.len)
			session_note(base->session, SOURCE, "%.*s", SLICE_ARGS(line));
}

static void wait_stop(struct collector *base)
{
	struct error err;

	base->state = COLLECTOR_DONE;
	if (!wait_of(base)->observer)
		return;
	if (!observer_stop(wait_of(base)->observer, &err))
		session_lose(base->session, SOURCE, WHAT, "%s", err.message);
	relay_notes(base);
}

static void wait_step(struct collector *base)
{
	if (wait_of(base)->observer)
		relay_notes(base);
}

static void wait_free(struct collector *base)
{
	observer_free(wait_of(base)->observer);
	free(wait_of(base));
}

static const struct collector_ops wait_ops = {
	.name = SOURCE,
	.starts_last = true,
	.start = wait_start,
	.step = wait_step,
	.stop = wait_stop,
	.free = wait_free,
};

/* With -p and no perf events, waits are all that can be had, and are worth a recording. */
static bool stands_alone(const struct session *session)
{
	struct blocked_call call;

	if (kernel_allows(KERNEL_USER_SAMPLES, 0))
		return false;
	vec_for_each(&session->attached, pid) {
		SCOPED(proc_thread) thread = { .pid = *pid, .tid = *pid };

		if (proc_thread_call(&thread, &call) != CALL_DENIED)
			return true;
	}
	return false;
}

struct collector *wait_collector_new(struct session *session)
{
	if (session->options->no_wait || session_is_system_wide(session))
		return NULL;

	struct wait_collector *wait = xmalloc(sizeof(*wait));

	*wait = (struct wait_collector){ .base = { .ops = &wait->ops, .session = session },
					 .ops = wait_ops };
	wait->ops.is_auxiliary = !session->attached.len || !stands_alone(session);
	return &wait->base;
}

void wait_check(struct doctor *doctor)
{
	SCOPED(proc_thread) own = { .pid = getpid(), .tid = gettid() };
	int64_t scope = geteuid() ? kernel_setting("yama/ptrace_scope", 0) : 0;
	bool has_log = kernel_allows(KERNEL_USER_SAMPLES, 0);
	struct scheduler_times times;

	if (!has_log && !proc_thread_times(&own, &times)) {
		doctor_find(doctor, VERDICT_ABSENT, "waits",
			    "no perf events, and no /proc/PID/schedstat");
	} else if (scope) {
		doctor_find(doctor, VERDICT_LIMITED, "waits", "%s have no stacks",
			    scope == 1 ? "with -p they" : "they");
		doctor_advise(doctor, "run as root, or sysctl kernel.yama.ptrace_scope=0");
	} else {
		doctor_find(doctor, has_log ? VERDICT_OK : VERDICT_LIMITED, "waits", "%s",
			    has_log ? "timed by context switches"
				    : "polled in /proc, so brief processes are missed");
	}
}
