#include "collect/census_collector.h"

#include "base/clock.h"
#include "base/map.h"
#include "collect/save_symbols.h"
#include "recording/labels.h"

/* A process changes most when it is young, so it is looked at each time its age has doubled. */
#define FIRST_INTERVAL_NS (20 * NS_PER_MS)
#define LAST_INTERVAL_NS (10 * NS_PER_SECOND)

#define MAX_CMDLINE_BYTES 1024

struct resident {
	pid_t pid;
	int64_t first_seen_ns, next_visit_ns;
	name_id container, cmdline;
	bool has_perf_map;
	bool is_present;
};

struct census {
	struct collector base;
	struct symbol_saver keep;
	VEC(struct resident) residents;
	int64_t next_round_ns;
};

static void label_container(struct session *session, struct resident *resident)
{
	SCOPED(buf) membership = { 0 };

	process_read(resident->pid, "cgroup", &membership);

	struct slice id = cgroup_container_id(buf_slice(&membership));
	name_id container = catalog_add_name(session->cat, id);

	if (container && container != resident->container)
		session_label(session, resident->pid, "container", id);
	resident->container = container;
}

/* Arguments can hold secrets, so those of everyone else's programs are not for -a to save. */
static void label_cmdline(struct session *session, struct resident *resident)
{
	SCOPED(buf) words = { 0 };

	if (session->options->all_cpus || !process_read(resident->pid, "cmdline", &words))
		return;
	for (size_t i = 0; i < words.len; i++)
		words.ptr[i] = words.ptr[i] ?: ' ';

	struct slice line = slice_trim(slice_head(buf_slice(&words), MAX_CMDLINE_BYTES));
	name_id cmdline = catalog_add_name(session->cat, line);

	if (cmdline && cmdline != resident->cmdline)
		session_label(session, resident->pid, LABEL_CMDLINE, line);
	resident->cmdline = cmdline;
}

static void visit(struct census *census, struct resident *resident, int64_t now_ns)
{
	label_container(census->base.session, resident);
	label_cmdline(census->base.session, resident);
	if (process_has_other_root(resident->pid))
		symbol_saver_take_binaries(&census->keep, resident->pid);
	if (!resident->has_perf_map)
		resident->has_perf_map = symbol_saver_hold_perf_map(&census->keep, resident->pid);
	resident->next_visit_ns = now_ns + MIN(now_ns - resident->first_seen_ns, LAST_INTERVAL_NS);
}

static void call_roll(struct census *census, int64_t now_ns)
{
	SCOPED(pid_list) pids = { 0 };
	SCOPED(map) places = { 0 };

	session_list_targets(census->base.session, &pids);
	vec_for_each(&census->residents, resident) {
		resident->is_present = false;
		*map_put(&places, (uint64_t)resident->pid) =
			(uint64_t)(resident - census->residents.items);
	}
	vec_for_each(&pids, pid) {
		const uint64_t *place = map_get(&places, (uint64_t)*pid);

		if (place)
			census->residents.items[*place].is_present = true;
		else
			vec_push(&census->residents, (struct resident){ .pid = *pid,
									.first_seen_ns = now_ns,
									.is_present = true });
	}
}

static void make_round(struct census *census, bool visits_all)
{
	int64_t now_ns = clock_now_ns();
	size_t kept = 0;

	call_roll(census, now_ns);
	vec_for_each(&census->residents, resident) {
		if (!resident->is_present) {
			symbol_saver_release(&census->keep, resident->pid);
			continue;
		}
		if (visits_all || now_ns >= resident->next_visit_ns)
			visit(census, resident, now_ns);
		census->residents.items[kept++] = *resident;
	}
	census->residents.len = kept;
	census->next_round_ns = now_ns + FIRST_INTERVAL_NS;
}

static void census_step(struct collector *base)
{
	struct census *census = CONTAINER_OF(base, struct census, base);

	if (clock_now_ns() >= census->next_round_ns)
		make_round(census, false);
}

static void census_stop(struct collector *base)
{
	struct census *census = CONTAINER_OF(base, struct census, base);

	if (census->residents.len)
		make_round(census, true);
	symbol_saver_release(&census->keep, 0);
	base->state = COLLECTOR_DONE;
}

static void census_free(struct collector *base)
{
	struct census *census = CONTAINER_OF(base, struct census, base);

	symbol_saver_fini(&census->keep);
	vec_fini(&census->residents);
	free(census);
}

static const struct collector_ops census_ops = {
	.name = "census",
	.is_auxiliary = true,
	.step = census_step,
	.stop = census_stop,
	.free = census_free,
};

struct collector *census_collector_new(struct session *session)
{
	struct census *census = xmalloc(sizeof(*census));

	*census = (struct census){ .base = { .ops = &census_ops, .session = session },
				   .keep = { .session = session } };
	return &census->base;
}
