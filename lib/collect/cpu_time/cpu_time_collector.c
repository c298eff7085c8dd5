/*
 * Samples miss the time that a thread uses after its last whole period, and for an ordinary user
 * all time in the kernel. To show how much that is, this collector reads the kernel's own accounts.
 *
 * A process that lasts is looked at in /proc, which also says how much of its time was in the
 * kernel. A brief one is known from the task log. Neither sees a process's last moments, in which
 * its memory is freed, so the total comes from where nothing is missing: a cgroup's cpu.stat, or
 * the rusage that each parent gets when it reaps a child. What the total has beyond the sum of the
 * processes is written without a pid.
 */
#include "collect/cpu_time/cpu_time_collector.h"

#include "base/clock.h"
#include "base/map.h"
#include "collect/cpu_time/task_log.h"
#include "collect/sampler/sampler_collector.h"
#include "recording/charges.h"
#include "recording/directory.h"

#define OTHER_PROCESSES "[other processes]"

/* Later processes count only in the total. A line of the file takes under 128 bytes. */
#define MAX_ACCOUNTS 100000
#define MAX_DISK_PER_ACCOUNT (UINT64_C(16) * 128)

/* Each takes two rings for every CPU. */
#define MAX_FOLLOWED_PIDS 4

/* Looking takes at most this part of the time. */
#define LOOKING_SHARE 100

/* The file is rewritten now and then, for a recording that is killed or is read early. */
#define FIRST_SAVE_NS NS_PER_SECOND
#define LONGEST_SAVE_GAP_NS (60 * NS_PER_SECOND)

/* One pid's. It goes on if the pid is used again, as the samples cannot tell the two apart. */
struct account {
	pid_t pid, parent;
	name_id comm;
	int64_t named_ns;
	int64_t born_ns;       /* of the process that was last looked at */
	struct cpu_times last; /* its own time then */
	struct cpu_times seen; /* all growth between looks */
	int64_t ended_ns;      /* the totals of the threads that have ended */
};

struct cpu_time_collector {
	struct collector base;
	struct task_log *log;
	VEC(struct account) accounts;
	struct map places; /* by pid: its place in @accounts, plus one */
	size_t max_accounts;

	bool has_looked;
	struct cpu_times first_total, total;
	int64_t boot_clock_start_ns, began_ns, next_look_ns, next_save_ns;
};

static struct cpu_time_collector *self_of(struct collector *base)
{
	return CONTAINER_OF(base, struct cpu_time_collector, base);
}

static struct account *find_account(const struct cpu_time_collector *self, pid_t pid)
{
	const uint64_t *place = map_get(&self->places, (uint64_t)pid);

	return place ? &self->accounts.items[*place - 1] : NULL;
}

/* NULL if there are too many. */
static struct account *open_account(struct cpu_time_collector *self, pid_t pid)
{
	if (!map_get(&self->places, (uint64_t)pid) && self->accounts.len < self->max_accounts) {
		vec_push(&self->accounts, (struct account){ .pid = pid });
		*map_put(&self->places, (uint64_t)pid) = self->accounts.len;
	}
	return find_account(self, pid);
}

static void take_event(struct cpu_time_collector *self, const struct task_event *event)
{
	struct session *session = self->base.session;
	struct account *account = open_account(self, event->pid);

	if (event->kind == TASK_FORKED) {
		session_add_target(session, event->pid);
		session->perf_needed_ns = clock_now_ns();
	}
	if (!account)
		return;
	if (event->kind == TASK_FORKED) {
		account->parent = event->parent;
	} else if (event->kind == TASK_THREAD_ENDED) {
		account->ended_ns += event->cpu_ns;
	} else if (event->time_ns > account->named_ns) {
		account->comm = catalog_add_name(session->cat, event->comm);
		account->named_ns = event->time_ns;
	}
}

static void drain_log(struct cpu_time_collector *self)
{
	for (struct task_event event; task_log_next(self->log, &event);)
		take_event(self, &event);
}

static void update_account(struct cpu_time_collector *self, pid_t pid,
			   const struct process_usage *usage)
{
	struct session *session = self->base.session;
	struct account *account = open_account(self, pid);

	if (!account) {
		session->perf_needed_ns = clock_now_ns();
		return;
	}
	/* One that is older than the recording, and perhaps new to its cgroup, counts from now. */
	if (account->born_ns != usage->born_ns) {
		bool is_older = !self->has_looked || usage->born_ns < self->boot_clock_start_ns;

		account->last = is_older ? usage->own : (struct cpu_times){ 0 };
	}
	account->born_ns = usage->born_ns;

	struct cpu_times growth = cpu_times_subtract(usage->own, account->last);

	if (growth.all_ns && sampler_has_process(session, pid))
		session->sampler_ran_ns = clock_now_ns();
	else if (growth.all_ns)
		session->perf_needed_ns = clock_now_ns();
	session->lasting_ns += growth.all_ns;
	account->seen = cpu_times_add(account->seen, growth);
	account->last = usage->own;
	account->comm = catalog_add_string(session->cat, usage->comm);
}

/* Parents come first in @pids, so a child that is reaped meanwhile is not counted twice. */
static void look(struct cpu_time_collector *self, const struct pid_list *pids)
{
	struct session *session = self->base.session;
	struct cpu_times total = { 0 };
	struct process_usage usage;

	vec_for_each(pids, pid) {
		if (!process_read_usage(*pid, &usage))
			continue;
		update_account(self, *pid, &usage);
		total = cpu_times_add(total, cpu_times_add(usage.own, usage.children));
	}
	if (session_follows_command(session))
		total = cpu_times_add(total, session->reaped);
	if (session->options->cgroup && cgroup_read_cpu_times(&session->cgroup, &total) &&
	    session->cgroup.contains_us)
		total = cpu_times_subtract(total, session_own_cpu_times(session));
	if (!self->has_looked)
		self->first_total = total;
	self->has_looked = true;

	/* It falls when an attached process ends, or leaves an orphan. */
	total = cpu_times_subtract(total, self->first_total);
	if (total.all_ns > self->total.all_ns)
		self->total = total;
	session->charged_ns = self->total.all_ns;
}

static void look_afresh(struct cpu_time_collector *self)
{
	SCOPED(pid_list) pids = { 0 };

	session_find_targets(self->base.session, &pids);
	look(self, &pids);
}

/* The time since the last look is taken to be divided as that before it was. */
static struct cpu_times charged_to(const struct account *account)
{
	struct cpu_times seen = account->seen;
	int64_t all_ns = MAX(seen.all_ns, account->ended_ns);
	double kernel_share = seen.all_ns > 0 ? (double)seen.kernel_ns / (double)seen.all_ns : 0;

	return (struct cpu_times){ all_ns, (int64_t)((double)all_ns * kernel_share) };
}

/* A process that has not called exec() has its parent's name. */
static name_id name_of(const struct cpu_time_collector *self, const struct account *account)
{
	for (size_t steps = 0; account && !account->comm && steps < self->accounts.len; steps++)
		account = find_account(self, account->parent);
	return account ? account->comm : 0;
}

static void put_charge(struct sink *sink, int64_t pid, name_id comm, struct cpu_times times)
{
	struct record rec = { .kind = RECORD_SAMPLE,
			      .origin = sink->origin,
			      .sample = SAMPLE_INIT };
	int64_t kernel_ns = MAX(0, MIN(times.kernel_ns, times.all_ns));
	const struct {
		const char *place;
		int64_t ns;
	} parts[] = { { CHARGED_IN_KERNEL, kernel_ns },
		      { CHARGED_OTHERWISE, times.all_ns - kernel_ns } };

	rec.sample.pid = pid;
	rec.sample.comm = comm;
	rec.sample.event = catalog_add_event(sink->cat, SLICE(CHARGES_EVENT), SLICE(UNIT_NS));
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		frame_id frame =
			catalog_add_symbol(sink->cat, slice_of(parts[i].place), FRAME_MARKER);

		rec.sample.stack = catalog_add_stack(sink->cat, &frame, 1);
		rec.sample.weight = (uint64_t)parts[i].ns;
		if (parts[i].ns > 0)
			sink_put(sink, &rec);
	}
}

static struct cpu_times sum_accounts(const struct cpu_time_collector *self)
{
	struct cpu_times sum = { 0 };

	vec_for_each(&self->accounts, account)
		sum = cpu_times_add(sum, charged_to(account));
	return sum;
}

static void put_charges(const struct cpu_time_collector *self, struct sink *sink)
{
	struct cpu_times rest = cpu_times_subtract(self->total, sum_accounts(self));
	const struct account *first = self->accounts.items;

	if (self->accounts.len == 1 && rest.all_ns >= 0 &&
	    session_follows_command(self->base.session) && first->ended_ns) {
		/* The task log saw this process and no other, so all is its own. */
		put_charge(sink, first->pid, first->comm, self->total);
		return;
	}
	vec_for_each(&self->accounts, account)
		put_charge(sink, account->pid, name_of(self, account), charged_to(account));
	if (rest.all_ns > 0)
		put_charge(sink, UNKNOWN, catalog_add_string(sink->cat, OTHER_PROCESSES), rest);
}

static bool save(const struct cpu_time_collector *self, struct error *err)
{
	struct session *session = self->base.session;
	AUTO_FREE char *path = session_path(session, RECORDING_CPU_TIME);
	AUTO(output) *out = output_open(path, err);

	if (!out)
		return false;

	AUTO(writer) *writer = writer_new(session->cat, out, WRITER_COMPACT);

	writer_sink(writer)->origin = session->origin;
	put_charges(self, writer_sink(writer));
	return writer_finish(writer, err);
}

static void cpu_time_start(struct collector *base)
{
	struct cpu_time_collector *self = self_of(base);
	struct session *session = base->session;

	if (session_follows_command(session))
		task_log_follow(self->log, session->launcher);
	for (size_t i = 0; i < MIN(session->attached.len, MAX_FOLLOWED_PIDS); i++)
		task_log_follow(self->log, session->attached.items[i]);
	session_watch(session, task_log_fd(self->log));
	/* /proc rounds a birth down to a clock tick. */
	self->boot_clock_start_ns = clock_read_ns(CLOCK_BOOTTIME) - process_tick_ns();
	self->began_ns = session->perf_needed_ns = clock_now_ns();
	self->next_save_ns = self->began_ns + FIRST_SAVE_NS;
	session->lasting_ns = 0;
	look_afresh(self);
	base->state = COLLECTOR_READY;
}

static void cpu_time_step(struct collector *base)
{
	struct cpu_time_collector *self = self_of(base);
	int64_t now_ns = clock_now_ns();
	struct error ignored; /* the last save is the one that counts */

	drain_log(self);
	if (now_ns >= self->next_look_ns) {
		SCOPED(pid_list) pids = { 0 };

		session_list_targets(base->session, &pids);

		int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

		look(self, &pids);
		self->next_look_ns =
			now_ns +
			LOOKING_SHARE * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
	}
	if (now_ns >= self->next_save_ns && base->session->options->mode != MODE_GPU) {
		save(self, &ignored);
		self->next_save_ns =
			now_ns + MIN((now_ns - self->began_ns) / 2, LONGEST_SAVE_GAP_NS);
	}
}

static void cpu_time_stop(struct collector *base)
{
	struct cpu_time_collector *self = self_of(base);
	struct session *session = base->session;
	struct error err;

	look_afresh(self);
	drain_log(self);
	session_unwatch(session, task_log_fd(self->log));
	/* A parent that ignores SIGCHLD gets no rusage, so the sum can be the larger. */
	session->charged_ns = MAX(self->total.all_ns, sum_accounts(self).all_ns);
	session_label_time(session, 0, LABEL_CPU_TIME, session->charged_ns);
	if (session->options->mode != MODE_GPU && !save(self, &err))
		session_lose(session, "perfrec", "the CPU time of each process", "%s", err.message);
	base->state = COLLECTOR_DONE;
}

static void cpu_time_free(struct collector *base)
{
	struct cpu_time_collector *self = self_of(base);

	session_unwatch(base->session, task_log_fd(self->log));
	task_log_free(self->log);
	vec_fini(&self->accounts);
	map_fini(&self->places);
	free(self);
}

static const struct collector_ops cpu_time_ops = {
	.name = "CPU time",
	.is_auxiliary = true,
	.is_per_attempt = true,
	.starts_last = true,
	.start = cpu_time_start,
	.step = cpu_time_step,
	.stop = cpu_time_stop,
	.free = cpu_time_free,
};

struct collector *cpu_time_collector_new(struct session *session)
{
	const struct record_options *options = session->options;

	if (options->all_cpus && !options->cgroup)
		return NULL;

	struct cpu_time_collector *self = xmalloc(sizeof(*self));
	uint64_t room = options->max_disk_bytes ?: UINT64_MAX;

	*self = (struct cpu_time_collector){
		.base = { .ops = &cpu_time_ops, .session = session },
		.log = task_log_new(),
		.max_accounts = MIN(MAX_ACCOUNTS, 2 + room / MAX_DISK_PER_ACCOUNT),
	};
	return &self->base;
}
