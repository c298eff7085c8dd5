#include "collect/process_collector.h"

#include "base/clock.h"
#include "base/map.h"
#include "collect/save_symbols.h"
#include "recording/labels.h"

/* A process changes most when it is young, so it is looked at each time its age has doubled. */
#define FIRST_INTERVAL_NS (20 * NS_PER_MS)
#define LAST_INTERVAL_NS (10 * NS_PER_SECOND)

#define MAX_CMDLINE_BYTES 1024

struct known_process {
	pid_t pid;
	int64_t first_seen_ns, next_visit_ns;
	name_id container, cmdline;
	bool has_perf_map;
	bool is_present;
};

struct process_collector {
	struct collector base;
	struct symbol_saver saver;
	VEC(struct known_process) processes;
	int64_t next_look_ns;
};

static void label_container(struct session *session, struct known_process *process)
{
	SCOPED(buf) membership = { 0 };

	process_read(process->pid, "cgroup", &membership);

	struct slice id = cgroup_container_id(buf_slice(&membership));
	name_id container = catalog_add_name(session->cat, id);

	if (container && container != process->container)
		session_label(session, process->pid, "container", id);
	process->container = container;
}

/* Arguments can hold secrets, so those of everyone else's programs are not for -a to save. */
static void label_cmdline(struct session *session, struct known_process *process)
{
	SCOPED(buf) words = { 0 };

	if (session->options->all_cpus || !process_read(process->pid, "cmdline", &words))
		return;
	for (size_t i = 0; i < words.len; i++)
		words.ptr[i] = words.ptr[i] ?: ' ';

	struct slice line = slice_trim(slice_head(buf_slice(&words), MAX_CMDLINE_BYTES));
	name_id cmdline = catalog_add_name(session->cat, line);

	if (cmdline && cmdline != process->cmdline)
		session_label(session, process->pid, LABEL_CMDLINE, line);
	process->cmdline = cmdline;
}

static void visit(struct process_collector *self, struct known_process *process, int64_t now_ns)
{
	label_container(self->base.session, process);
	label_cmdline(self->base.session, process);
	if (process_has_other_root(process->pid))
		symbol_saver_take_binaries(&self->saver, process->pid);
	if (!process->has_perf_map)
		process->has_perf_map = symbol_saver_hold_perf_map(&self->saver, process->pid);
	process->next_visit_ns = now_ns + MIN(now_ns - process->first_seen_ns, LAST_INTERVAL_NS);
}

static void update_list(struct process_collector *self, int64_t now_ns)
{
	SCOPED(pid_list) pids = { 0 };
	SCOPED(map) places = { 0 };

	session_list_targets(self->base.session, &pids);
	vec_for_each(&self->processes, process) {
		process->is_present = false;
		*map_put(&places, (uint64_t)process->pid) =
			(uint64_t)(process - self->processes.items);
	}
	vec_for_each(&pids, pid) {
		const uint64_t *place = map_get(&places, (uint64_t)*pid);

		if (place)
			self->processes.items[*place].is_present = true;
		else
			vec_push(&self->processes, (struct known_process){ .pid = *pid,
									   .first_seen_ns = now_ns,
									   .is_present = true });
	}
}

static void look_at_processes(struct process_collector *self, bool visits_all)
{
	int64_t now_ns = clock_now_ns();
	size_t kept = 0;

	update_list(self, now_ns);
	vec_for_each(&self->processes, process) {
		if (!process->is_present) {
			symbol_saver_release(&self->saver, process->pid);
			continue;
		}
		if (visits_all || now_ns >= process->next_visit_ns)
			visit(self, process, now_ns);
		self->processes.items[kept++] = *process;
	}
	self->processes.len = kept;
	self->next_look_ns = now_ns + FIRST_INTERVAL_NS;
}

static void process_collector_step(struct collector *base)
{
	struct process_collector *self = CONTAINER_OF(base, struct process_collector, base);

	if (clock_now_ns() >= self->next_look_ns)
		look_at_processes(self, false);
}

static void process_collector_stop(struct collector *base)
{
	struct process_collector *self = CONTAINER_OF(base, struct process_collector, base);

	if (self->processes.len)
		look_at_processes(self, true);
	symbol_saver_release(&self->saver, 0);
	base->state = COLLECTOR_DONE;
}

static void process_collector_free(struct collector *base)
{
	struct process_collector *self = CONTAINER_OF(base, struct process_collector, base);

	symbol_saver_fini(&self->saver);
	vec_fini(&self->processes);
	free(self);
}

static const struct collector_ops process_collector_ops = {
	.name = "process",
	.is_auxiliary = true,
	.step = process_collector_step,
	.stop = process_collector_stop,
	.free = process_collector_free,
};

struct collector *process_collector_new(struct session *session)
{
	struct process_collector *self = xmalloc(sizeof(*self));

	*self = (struct process_collector){ .base = { .ops = &process_collector_ops,
						      .session = session },
					    .saver = { .session = session } };
	return &self->base;
}
