#include "collect/perf/cpu_usage.h"

#include <sys/sysinfo.h>

#include "base/clock.h"
#include "collect/kernel.h"

/* The time of processes that come and go between two looks counts this many times less. */
#define BRIEF_DISCOUNT 10

void cpu_usage_init(struct cpu_usage *usage, struct session *session)
{
	*usage = (struct cpu_usage){ .session = session, .timer_fd = -1 };
	if (session_follows_command(session))
		usage->timer_fd = kernel_open_cpu_timer(session->launcher);
}

void cpu_usage_fini(struct cpu_usage *usage)
{
	if (usage->session)
		auto_close(&usage->timer_fd);
	map_fini(&usage->last_ns);
}

int64_t cpu_usage_total_ns(const struct cpu_usage *usage)
{
	return usage->timer_fd < 0 ? UNKNOWN : kernel_read_cpu_timer(usage->timer_fd);
}

static int64_t read_clock(const struct cpu_usage *usage)
{
	return usage->timer_fd < 0 ? clock_now_ns() : kernel_read_cpu_timer(usage->timer_fd);
}

static void look_at_targets(struct cpu_usage *usage)
{
	SCOPED(pid_list) pids = { 0 };
	SCOPED(map) before = usage->last_ns;

	usage->last_ns = (struct map){ 0 };
	session_list_targets(usage->session, &pids);
	vec_for_each(&pids, pid) {
		const uint64_t *last_ns = map_get(&before, (uint64_t)*pid);
		int64_t used_ns = process_cpu_ns(*pid);

		usage->lasting_ns += MAX(used_ns - (last_ns ? (int64_t)*last_ns : 0), 0);
		*map_put(&usage->last_ns, (uint64_t)*pid) = (uint64_t)used_ns;
	}
}

int64_t cpu_usage_discounted_ns(struct cpu_usage *usage)
{
	int64_t all_ns = read_clock(usage) - usage->origin_ns;

	/* There the periods belong to the CPUs, and brief processes get their share. */
	if (session_is_system_wide(usage->session))
		return all_ns * get_nprocs();
	look_at_targets(usage);
	return MAX(usage->lasting_ns, all_ns / BRIEF_DISCOUNT);
}

void cpu_usage_reset(struct cpu_usage *usage)
{
	if (!session_is_system_wide(usage->session))
		look_at_targets(usage);
	usage->origin_ns = read_clock(usage);
	usage->lasting_ns = 0;
}
