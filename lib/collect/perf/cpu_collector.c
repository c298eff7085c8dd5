#include "collect/perf/cpu_collector.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "collect/kernel.h"
#include "collect/perf/attachment.h"
#include "collect/perf/go_programs.h"
#include "collect/perf/perf_plan.h"
#include "collect/perf/segments.h"
#include "collect/sampler/sampler_collector.h"

#define SOURCE "perfrec"
#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)
#define PACE_INTERVAL_NS (50 * NS_PER_MS)

/* A perf that has lasted this long is checked for its size and for what slipped past it. */
#define SETTLED_NS NS_PER_SECOND

#define STAND_BY_AFTER_NS NS_PER_SECOND

/* It gives up after this many failures in a row, each within HEALTHY_NS of starting. */
#define MAX_FAILURES 5
#define HEALTHY_NS (5 * NS_PER_SECOND)

/* A command that takes this long, and this many times its CPU time, is one that waits. */
#define WAITING_WALL_NS (250 * NS_PER_MS)
#define WAITING_WALL_PER_CPU 50

/* The time of processes that come and go between two looks counts this many times less. */
#define BRIEF_DISCOUNT 10

enum role {
	ROLE_MAIN,
	ROLE_SMART, /* the DWARF half of --call-graph smart */
	ROLE_GO,    /* frame pointers beside DWARF, once there is a Go program: see go_stacks.h */
};

/*
 * A perf is first @incoming, then @active, and if a successor takes over, @outgoing. The two
 * overlap at a rotation, so that it leaves no gap.
 */
struct cpu_collector {
	struct collector base;
	struct perf_plan plan;
	struct segments segments;
	struct attachment attachment;
	struct perf_process *incoming, *active, *outgoing;
	enum role role;
	struct go_finder go_finder;
	bool awaits_go;

	int64_t incoming_since_ns, active_since_ns, flushed_ns, answered_ns, paced_ns;
	int64_t pace_origin_ns; /* paced_time_ns() when the run began */
	unsigned failures;
	struct buf trouble;   /* why no perf is recording */
	int64_t gap_start_ns; /* since when; 0 before the first perf */
};

static struct cpu_collector *cpu_of(struct collector *base)
{
	return CONTAINER_OF(base, struct cpu_collector, base);
}

static bool has_recorded(const struct cpu_collector *cpu)
{
	return cpu->segments.next;
}

/*
 * The CPU time by which the rate steps down. The kernel starts a whole period anew in each process,
 * so a slow rate misses much of a script or a build that is made of brief ones. Their time is
 * discounted, which keeps the rate up for longer, and still not for ever.
 */
static int64_t paced_time_ns(const struct session *session)
{
	/* There the periods belong to the CPUs, and brief processes get their share. */
	if (session_is_system_wide(session))
		return (clock_now_ns() - session->opened_ns) * get_nprocs();
	return MAX(session->lasting_ns, session->charged_ns / BRIEF_DISCOUNT);
}

static void discard_incoming(struct cpu_collector *cpu)
{
	AUTO_FREE char *path = segments_path(&cpu->segments, cpu->segments.next);

	perf_process_free(TAKE(cpu->incoming));
	unlink(path);
}

static void retire(struct perf_process **perf)
{
	pace_unify_names((*perf)->path);
	perf_process_free(TAKE(*perf));
}

static void report_gap(struct cpu_collector *cpu, const char *outcome)
{
	if (cpu->gap_start_ns && cpu->role != ROLE_GO)
		session_lose(cpu->base.session, SOURCE, "samples", "%s, and %s: a gap of %.3f s",
			     buf_string(&cpu->trouble), outcome,
			     (double)(clock_now_ns() - cpu->gap_start_ns) / NS_PER_SECOND);
	cpu->gap_start_ns = 0;
	cpu->trouble.len = 0;
}

static void give_up(struct cpu_collector *cpu)
{
	/* Without that one the time is all there, and the stacks that need it say [truncated]. */
	if (cpu->role != ROLE_GO)
		session_lose(cpu->base.session, SOURCE,
			     has_recorded(cpu) ? "later samples" : "CPU samples", "%s",
			     buf_string(&cpu->trouble));
	cpu->base.state = COLLECTOR_DONE;
}

/* The first cause is the one to tell. */
static void note_trouble(struct cpu_collector *cpu, const char *cause)
{
	if (!cpu->trouble.len)
		buf_add(&cpu->trouble, slice_of(cause));
}

static void launch(struct cpu_collector *cpu)
{
	AUTO_FREE char *path = segments_path(&cpu->segments, cpu->segments.next);
	struct session *session = cpu->base.session;
	struct error err;

	/* Among brief processes, one would end under every try. The active perf has them so far. */
	attachment_list(&cpu->attachment, session, cpu->active && cpu->trouble.len);
	if (session->options->repeat == 1)
		pace_drop_past(&cpu->plan.pace);
	cpu->incoming_since_ns = clock_now_ns();
	if (cpu->attachment.pids.len || session_is_system_wide(session))
		cpu->incoming = perf_plan_start(&cpu->plan, path, &cpu->attachment.pids, &err);
	else
		error_set(&err, "the processes ended before perf could attach");
	/* While there is an active perf nothing is lost, and the rotation is tried again. */
	if (cpu->incoming || cpu->active)
		return;
	note_trouble(cpu, err.message);
	give_up(cpu);
}

/* Restarts perf without an overlap, for the reason in @trouble. */
static void interrupt_active(struct cpu_collector *cpu)
{
	cpu->gap_start_ns = clock_now_ns();
	cpu->failures = 0;
	perf_process_stop(cpu->active);
}

static bool may_try_again(struct cpu_collector *cpu)
{
	/* perf also fails if a process on its list ends before it has looked. */
	bool may_be_chance = has_recorded(cpu) || cpu->attachment.pids.len > 1;

	if (may_be_chance && ++cpu->failures < MAX_FAILURES)
		return true;
	return !has_recorded(cpu) && perf_plan_fall_back(&cpu->plan);
}

static void handle_failed_start(struct cpu_collector *cpu)
{
	SCOPED(buf) complaints = { 0 };
	SCOPED(buf) cause = { 0 };

	perf_process_complaints(cpu->incoming, &complaints);
	if (cpu->incoming->child->ended)
		perf_process_describe_end(cpu->incoming, &cause);
	else
		buf_add(&cause, SLICE("perf hung as it started"));
	discard_incoming(cpu);

	/* Beside an active perf, what is short is likely what that one holds. */
	if (!cpu->active && perf_plan_adapt(&cpu->plan, buf_slice(&complaints))) {
		launch(cpu);
		return;
	}
	note_trouble(cpu, buf_string(&cause));
	if (may_try_again(cpu))
		launch(cpu);
	else if (cpu->active)
		interrupt_active(cpu);
	else
		give_up(cpu);
}

static void promote(struct cpu_collector *cpu)
{
	if (cpu->active) {
		perf_process_stop(cpu->active);
		cpu->outgoing = cpu->active;
		/* Or else those of many quick rotations would add up. */
		cpu->failures = 0;
	}
	cpu->active = TAKE(cpu->incoming);
	cpu->active_since_ns = cpu->flushed_ns = cpu->answered_ns = clock_now_ns();
	report_gap(cpu, "was restarted");
	attachment_find_latecomers(&cpu->attachment, cpu->base.session);
	if (!has_recorded(cpu) && cpu->role == ROLE_MAIN)
		perf_plan_report(&cpu->plan);
	cpu->segments.next++;
}

static void tend_incoming(struct cpu_collector *cpu)
{
	int64_t waited_ns = clock_now_ns() - cpu->incoming_since_ns;

	perf_process_poll(cpu->incoming);
	/* One that ended after it had begun to record has samples, which must be kept. */
	if (perf_process_is_ready(cpu->incoming) ||
	    (cpu->incoming->child->ended && cpu->incoming->is_recording))
		promote(cpu);
	else if (cpu->incoming->child->ended ||
		 (cpu->base.state == COLLECTOR_READY &&
		  waited_ns > cpu->base.session->options->timeout_ns))
		handle_failed_start(cpu);
}

static void report_unfinished(struct cpu_collector *cpu, const struct perf_process *perf)
{
	SCOPED(buf) how = { 0 };

	if (perf_process_ended_well(perf) || cpu->role == ROLE_GO)
		return;
	perf_process_describe_end(perf, &how);
	session_lose(cpu->base.session, SOURCE, "the last samples", "%s", buf_string(&how));
}

static void handle_death(struct cpu_collector *cpu)
{
	bool was_expected =
		cpu->base.state == COLLECTOR_STOPPING || attachment_is_over(cpu->base.session);
	bool was_asked = cpu->gap_start_ns;

	if (was_expected) {
		report_unfinished(cpu, cpu->active);
	} else if (!was_asked) {
		cpu->trouble.len = 0;
		perf_process_describe_end(cpu->active, &cpu->trouble);
		cpu->gap_start_ns = clock_now_ns();
		cpu->failures = cpu->gap_start_ns - cpu->active_since_ns < HEALTHY_NS
					? cpu->failures + 1
					: 0;
	}
	retire(&cpu->active);
	if (was_expected || cpu->incoming)
		return;
	if (cpu->failures < MAX_FAILURES) {
		launch(cpu);
		return;
	}
	buf_printf(&cpu->trouble, ", and has failed %d times in a row", MAX_FAILURES);
	give_up(cpu);
}

static bool is_due_to_rotate(struct cpu_collector *cpu, int64_t age_ns)
{
	struct session *session = cpu->base.session;
	size_t missed = age_ns >= SETTLED_NS ? attachment_take_latecomers(&cpu->attachment) : 0;
	uint64_t cap = session->max_file_bytes;

	if (missed && cpu->role != ROLE_GO)
		session_lose(session, SOURCE, "samples",
			     "%zu of the threads began while perf was attaching, and may have been "
			     "missed for a second",
			     missed);
	return missed || (session->options->rotate_ns && age_ns >= session->options->rotate_ns) ||
	       (cap && age_ns >= SETTLED_NS &&
		segments_size(&cpu->segments, cpu->segments.next - 1) > cap);
}

/* There is no overlap here, as two would need even more. */
static void check_memory(struct cpu_collector *cpu)
{
	uint64_t limit = cpu->base.session->options->max_memory_bytes;
	uint64_t used = process_private_bytes(cpu->active->child->pid);

	if (!limit || used <= limit)
		return;
	cpu->trouble.len = 0;
	buf_printf(&cpu->trouble, "perf grew to %.1f MiB, past --max-memory",
		   (double)used / (1 << 20));
	interrupt_active(cpu);
}

static void kill_if_hung(struct cpu_collector *cpu, int64_t now_ns)
{
	if (perf_process_is_ready(cpu->active))
		cpu->answered_ns = now_ns;
	if (now_ns - cpu->answered_ns < cpu->base.session->options->timeout_ns)
		return;
	note_trouble(cpu, "perf stopped answering");
	cpu->gap_start_ns = cpu->gap_start_ns ?: cpu->answered_ns;
	child_signal(cpu->active->child, SIGKILL);
}

/*
 * While every busy process is sampled from within, perf's samples will be thrown away, so it takes
 * few. It does not stop, as a new process is noticed only at the next step.
 */
static bool is_standing_by(const struct session *session)
{
	return session->sampler_ran_ns - session->perf_needed_ns >= STAND_BY_AFTER_NS;
}

static void keep_pace(struct cpu_collector *cpu)
{
	const struct session *session = cpu->base.session;
	struct pace *pace = &cpu->plan.pace;

	if (!pace->len)
		return;
	pace_advance(pace, paced_time_ns(session) - cpu->pace_origin_ns);
	pace_switch(pace, is_standing_by(session) ? pace->len - 1 : pace->due, cpu->plan.event_name,
		    cpu->active);
}

static void tend_active(struct cpu_collector *cpu)
{
	int64_t now_ns = clock_now_ns(), age_ns = now_ns - cpu->active_since_ns;
	bool is_alone = !cpu->incoming && !cpu->outgoing && !cpu->gap_start_ns;

	kill_if_hung(cpu, now_ns);
	if (now_ns - cpu->flushed_ns >= FLUSH_INTERVAL_NS) {
		cpu->flushed_ns = now_ns;
		perf_process_flush(cpu->active);
		if (is_alone && age_ns >= SETTLED_NS)
			check_memory(cpu);
	}
	if (!is_alone || cpu->gap_start_ns || now_ns - cpu->paced_ns < PACE_INTERVAL_NS)
		return;
	cpu->paced_ns = now_ns;
	keep_pace(cpu);
	if (age_ns >= HEALTHY_NS)
		cpu->failures = 0;
	if (is_due_to_rotate(cpu, age_ns))
		launch(cpu);
}

/* Only the kernel's own code makes these happen. */
static bool occurs_only_in_kernel(const char *event)
{
	static const char *const names[] = { "context-switches", "cs", "cpu-migrations",
					     "migrations", "cgroup-switches" };
	struct slice name = event_name_split(slice_of(event)).event;

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (slice_equal(name, slice_of(names[i])))
			return true;
	return false;
}

/* Its waits are then the profile, unless the user has asked for CPU samples at any price. */
static bool only_waited(const struct session *session)
{
	return session_follows_command(session) && !session->options->retry &&
	       session->recorded_ns >
		       MAX(WAITING_WALL_NS, WAITING_WALL_PER_CPU * session->charged_ns);
}

/* Says why there is no sample, and whether a higher rate could change that. */
static void explain_emptiness(const struct cpu_collector *cpu)
{
	struct session *session = cpu->base.session;
	const struct perf_plan *plan = &cpu->plan;
	const char *event = plan->events[plan->event];
	uint64_t rate_hz = plan->pace.len ? plan->pace.steps[0].rate_hz : 0;
	SCOPED(buf) why = { 0 };

	if (plan->is_user_only && occurs_only_in_kernel(event)) {
		buf_printf(&why, "%s occur in the kernel, and ", event);
		kernel_explain_user_only(&why);
	} else if (!event_name_is_clock(slice_of(event))) {
		buf_printf(&why, "%s did not occur%s", event,
			   plan->is_user_only ? " outside the kernel" : "");
	} else if (!session->charged_ns || !rate_hz) {
		buf_add(&why, SLICE("what was recorded was idle"));
	} else if (only_waited(session)) {
		buf_printf(&why, "the command was waiting, and used %.1f ms of CPU time",
			   (double)session->charged_ns / NS_PER_MS);
	} else {
		buf_printf(
			&why,
			"%s used %.1f ms of CPU time, and no thread ran%s for the %.1f ms between "
			"samples at %" PRIu64 " Hz",
			session_follows_command(session) ? "the command" : "what was recorded",
			(double)session->charged_ns / NS_PER_MS,
			plan->is_user_only ? " its own code" : "", 1000.0 / (double)rate_hz,
			rate_hz);
		session->rate_was_too_low = true;
	}
	session->why_empty = xstrdup(buf_string(&why));
}

static void conclude(struct cpu_collector *cpu)
{
	cpu->base.state = COLLECTOR_DONE;
	report_gap(cpu, "the recording ended first");
	if (cpu->role != ROLE_MAIN || !has_recorded(cpu))
		return;
	if (!segments_have_samples(&cpu->segments))
		explain_emptiness(cpu);
}

static void launch_for_go(struct cpu_collector *cpu)
{
	cpu->awaits_go = !go_finder_look(&cpu->go_finder, cpu->base.session);
	if (!cpu->awaits_go)
		launch(cpu);
}

static void cpu_step(struct collector *base)
{
	struct cpu_collector *cpu = cpu_of(base);

	if (cpu->awaits_go && base->state == COLLECTOR_READY)
		launch_for_go(cpu);
	if (cpu->outgoing) {
		perf_process_poll(cpu->outgoing);
		if (cpu->outgoing->child->ended) {
			report_unfinished(cpu, cpu->outgoing);
			retire(&cpu->outgoing);
		}
	}
	if (cpu->incoming)
		tend_incoming(cpu);
	if (cpu->active) {
		perf_process_poll(cpu->active);
		if (cpu->active->child->ended)
			handle_death(cpu);
		else if (base->state == COLLECTOR_READY)
			tend_active(cpu);
		else if (base->state == COLLECTOR_STARTING && !cpu->incoming &&
			 perf_process_is_ready(cpu->active))
			base->state = COLLECTOR_READY;
	}
	if (base->state == COLLECTOR_STOPPING && !cpu->active && !cpu->outgoing)
		conclude(cpu);
}

static void cpu_start(struct collector *base)
{
	struct cpu_collector *cpu = cpu_of(base);

	if (cpu->role != ROLE_GO)
		launch(cpu);
	else if (base->session->has_dwarf_stacks)
		launch_for_go(cpu);
	else
		base->state = COLLECTOR_DONE;
	if (cpu->awaits_go)
		base->state = COLLECTOR_READY;
}

/* Each run is as short as the first, and needs its rate. */
static void cpu_rerun(struct collector *base)
{
	struct cpu_collector *cpu = cpu_of(base);
	struct pace *pace = &cpu->plan.pace;

	if (cpu->active || cpu->incoming)
		base->state = COLLECTOR_STARTING;
	if (!session_follows_command(base->session) || cpu->incoming || !cpu->active)
		return;
	cpu->pace_origin_ns = paced_time_ns(base->session);
	pace->due = 0;
	base->session->perf_needed_ns = clock_now_ns();
	pace_switch(pace, 0, cpu->plan.event_name, cpu->active);
}

static void cpu_stop(struct collector *base)
{
	struct cpu_collector *cpu = cpu_of(base);

	if (cpu->incoming)
		discard_incoming(cpu);
	if (cpu->active)
		perf_process_stop(cpu->active);
}

static void cpu_free(struct collector *base)
{
	struct cpu_collector *cpu = cpu_of(base);

	if (cpu->incoming)
		discard_incoming(cpu);
	perf_process_free(cpu->active);
	perf_process_free(cpu->outgoing);
	perf_plan_fini(&cpu->plan);
	attachment_fini(&cpu->attachment);
	go_finder_fini(&cpu->go_finder);
	buf_fini(&cpu->trouble);
	free(cpu);
}

static const struct collector_ops cpu_ops = {
	.name = "perf",
	.is_per_attempt = true,
	.start = cpu_start,
	.step = cpu_step,
	.rerun = cpu_rerun,
	.stop = cpu_stop,
	.free = cpu_free,
};

static const struct collector_ops go_ops = {
	.name = "perf",
	.is_auxiliary = true,
	.is_per_attempt = true,
	.starts_last = true,
	.start = cpu_start,
	.step = cpu_step,
	.rerun = cpu_rerun,
	.stop = cpu_stop,
	.free = cpu_free,
};

static struct collector *create(struct session *session, enum role role, const char *stem,
				enum call_graph call_graph)
{
	if (session->options->mode == MODE_GPU)
		return NULL;

	struct cpu_collector *cpu = xmalloc(sizeof(*cpu));
	struct error err;

	*cpu = (struct cpu_collector){
		.base = { .ops = role == ROLE_GO ? &go_ops : &cpu_ops, .session = session },
		.role = role,
	};
	segments_init(&cpu->segments, session, stem);
	if (perf_plan_init(&cpu->plan, session, call_graph, &err))
		return &cpu->base;
	/* The sampler then stands in, and where the kernel refuses it too it says what it misses.
	 */
	if (role == ROLE_MAIN && !(session_follows_command(session) && sampler_is_wanted(session)))
		session_lose(session, SOURCE, "CPU samples", "%s", err.message);
	else if (role == ROLE_MAIN && kernel_allows(KERNEL_USER_SAMPLES, 0))
		session_note(session, SOURCE, "static and Go programs are not sampled: %s",
			     err.message);
	cpu_free(&cpu->base);
	return NULL;
}

struct collector *cpu_collector_new(struct session *session)
{
	return create(session, ROLE_MAIN, "perf", session->options->call_graph);
}

struct collector *cpu_collector_new_second(struct session *session)
{
	if (session->options->call_graph == CALL_GRAPH_SMART)
		return create(session, ROLE_SMART, "dwarf", CALL_GRAPH_DWARF);
	return perf_plan_prefers_dwarf(session) ? create(session, ROLE_GO, "fp", CALL_GRAPH_FP)
						: NULL;
}
