#include "collect/runtime/runtime_collector.h"

#include <signal.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
#include "base/map.h"
#include "base/number.h"
#include "collect/runtime/runtime_target.h"

/*
 * What a process does before its profiler attaches is not seen, so it is looked for more often
 * than perfrec's loop turns: at the start, and for as long as a profiled one might fork.
 */
#define QUICK_TICK_NS (10 * NS_PER_MS)
#define QUICK_START_NS NS_PER_SECOND

/* A process can also become a target without being new, by entering the cgroup. */
#define LONGEST_SCAN_GAP_NS NS_PER_SECOND

/* The session's list of targets may be this old, so a new pid is looked for again for as long. */
#define SETTLE_NS (200 * NS_PER_MS)

/* With more new processes and threads than this since the last scan, the list is cheaper. */
#define MAX_NEW_PIDS 128

struct runtime_collector {
	struct collector base;
	struct collector_ops ops;
	struct runtime_context context;
	VEC(struct runtime_target *) targets;
	struct map known; /* by pid: whether it is one of the targets */
	int timer_fd;
	bool is_quick;
	int64_t quick_until_ns, scan_until_ns, next_scan_ns;
	pid_t newest_pid;
};

static struct runtime_collector *collector_of(struct collector *base)
{
	return CONTAINER_OF(base, struct runtime_collector, base);
}

static void set_pace(struct runtime_collector *self)
{
	bool is_quick = self->context.running || self->context.maps.followed.len ||
			clock_now_ns() < self->quick_until_ns;
	struct timespec tick = { .tv_nsec = is_quick ? QUICK_TICK_NS : 0 };
	uint64_t ticks;

	/* The ticks only wake the loop. Reading them lets it sleep again. */
	while (read(self->timer_fd, &ticks, sizeof(ticks)) > 0)
		continue;
	if (is_quick != self->is_quick)
		timerfd_settime(self->timer_fd, 0, &(struct itimerspec){ tick, tick }, NULL);
	self->is_quick = is_quick;
}

/* The last field of /proc/loadavg, or 0. It is far cheaper than the list of all processes. */
static pid_t read_newest_pid(void)
{
	SCOPED(buf) loadavg = { 0 };
	pid_t pid = 0;

	file_read("/proc/loadavg", &loadavg);

	struct slice text = slice_trim(buf_slice(&loadavg));
	const char *space = slice_find_last(text, ' ');

	if (space)
		pid_parse(slice_between(space + 1, slice_end(text)), &pid);
	return pid;
}

static bool is_known(const struct runtime_collector *self, pid_t pid)
{
	const uint64_t *known = map_get(&self->known, (uint64_t)pid);

	return known && *known;
}

static void add_target(struct runtime_collector *self, pid_t pid)
{
	if (is_known(self, pid) || kill(pid, 0))
		return;
	*map_put(&self->known, (uint64_t)pid) = true;
	vec_push(&self->targets, runtime_target_new(&self->context, pid, !self->next_scan_ns));
}

static pid_t status_pid(pid_t pid, struct slice key)
{
	SCOPED(buf) status = { 0 };
	pid_t value = 0;

	pid_parse(process_status(pid, key, &status), &value);
	return value;
}

/* A forked worker is at work at once, and the session's list would show it too late. */
static void add_forks(struct runtime_collector *self, pid_t newest_pid)
{
	if (newest_pid - self->newest_pid > MAX_NEW_PIDS)
		return;
	for (pid_t pid = self->newest_pid + 1; pid <= newest_pid; pid++)
		if (is_known(self, status_pid(pid, SLICE("PPid:"))) &&
		    status_pid(pid, SLICE("Tgid:")) == pid)
			add_target(self, pid);
}

static void find_targets(struct runtime_collector *self)
{
	SCOPED(pid_list) pids = { 0 };
	int64_t now_ns = clock_now_ns();
	pid_t newest_pid = read_newest_pid();

	if (!newest_pid || newest_pid != self->newest_pid)
		self->scan_until_ns = now_ns + SETTLE_NS;
	add_forks(self, newest_pid);
	self->newest_pid = newest_pid;
	if (now_ns > self->scan_until_ns && now_ns < self->next_scan_ns)
		return;
	session_list_targets(self->base.session, &pids);
	vec_for_each(&pids, pid)
		add_target(self, *pid);
	self->next_scan_ns = now_ns + LONGEST_SCAN_GAP_NS;
}

static bool is_attaching(const struct runtime_target *target)
{
	return target->is_urgent && target->state == TARGET_PROFILED && !target->spy.is_ready;
}

static void runtime_step(struct collector *base)
{
	struct runtime_collector *self = collector_of(base);
	bool stopping = base->state == COLLECTOR_STOPPING;
	bool attaching = false;
	size_t kept = 0;

	/* A profiler for every process on the machine is too much to start unasked. */
	if (!stopping && !(self->context.is_passive && session_is_system_wide(base->session)))
		find_targets(self);
	jit_maps_step(&self->context.maps);
	vec_for_each(&self->targets, slot) {
		struct runtime_target *target = *slot;

		target->is_ending = target->is_ending || stopping || kill(target->pid, 0);
		runtime_target_step(target);
		attaching = attaching || is_attaching(target);
		/* One that is done and lives is kept, so as not to be found again. */
		if (target->is_ending && target->state == TARGET_DONE) {
			*map_put(&self->known, (uint64_t)target->pid) = false;
			runtime_target_free(target);
		} else {
			self->targets.items[kept++] = target;
		}
	}
	self->targets.len = kept;
	set_pace(self);
	if (base->state == COLLECTOR_STARTING && !attaching)
		base->state = COLLECTOR_READY;
	if (stopping && !kept) {
		session_unwatch(base->session, self->timer_fd);
		base->state = COLLECTOR_DONE;
	}
}

static void runtime_rerun(struct collector *base)
{
	collector_of(base)->quick_until_ns = clock_now_ns() + QUICK_START_NS;
	runtime_step(base);
}

static void runtime_free(struct collector *base)
{
	struct runtime_collector *self = collector_of(base);

	vec_for_each(&self->targets, target)
		runtime_target_free(*target);
	vec_fini(&self->targets);
	symbol_saver_fini(&self->context.saver);
	jit_maps_fini(&self->context.maps);
	vec_for_each(&self->context.files, path)
		free(*path);
	vec_fini(&self->context.files);
	for (size_t kind = 0; kind < RUNTIME_KINDS; kind++)
		free(self->context.profilers[kind]);
	session_unwatch(base->session, self->timer_fd);
	close(self->timer_fd);
	map_fini(&self->known);
	free(self);
}

/* async-profiler loads itself into the JVM, where py-spy and rbspy only read memory. */
static void find_profilers(struct runtime_context *context)
{
	for (enum runtime_kind kind = RUNTIME_PYTHON; kind < RUNTIME_KINDS; kind++) {
		const char *name = runtime_facts[kind].profiler;

		if (name && !(context->is_passive && kind == RUNTIME_JAVA))
			context->profilers[kind] = install_search_path(name);
	}
}

/* Whether the command is worth running for its runtime stacks alone, should perf be refused. */
static bool expects_stacks(const struct runtime_context *context)
{
	char *const *command = context->session->options->command;

	return !context->is_passive ||
	       (command && context->profilers[runtime_of_path(slice_of(command[0]))]);
}

struct collector *runtime_collector_new(struct session *session)
{
	const struct record_options *options = session->options;
	struct runtime_context context = { .session = session,
					   .saver.session = session,
					   .maps.session = session,
					   .is_passive = options->runtime == RUNTIME_PASSIVE };

	if (options->runtime == RUNTIME_NONE || options->mode == MODE_GPU)
		return NULL;
	find_profilers(&context);
	if (options->command)
		jit_maps_offer_folder(&context.maps);

	struct runtime_collector *self = xcalloc(1, sizeof(*self));

	self->ops = (struct collector_ops){
		.name = "runtime",
		.is_auxiliary = !expects_stacks(&context),
		.start = runtime_rerun,
		.step = runtime_step,
		.rerun = runtime_rerun,
		.stop = runtime_step,
		.free = runtime_free,
	};
	self->base = (struct collector){ .ops = &self->ops, .session = session };
	self->context = context;
	/* Without a timer, the loop's own pace has to do. */
	self->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (self->timer_fd >= 0)
		session_watch(session, self->timer_fd);
	return &self->base;
}
