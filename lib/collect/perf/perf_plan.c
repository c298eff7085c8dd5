#include "collect/perf/perf_plan.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "collect/kernel.h"
#include "recording/labels.h"
#include "recording/rank.h"

#define FP_RING_PAGES 128

/* In a smaller ring most DWARF samples would be lost. */
#define MIN_DWARF_RING_PAGES 64

enum optional_flag {
	FLAG_CONTROL,
	FLAG_BUILD_ID_MMAP,
	FLAG_NO_BPF,
	FLAG_COMPRESS,
	FLAG_USER_CHAINS,
	FLAG_STEPS,
	FLAG_COUNT
};

/* What a perf prints when it, or the kernel, cannot take the flag. */
static const char *const flag_clues[FLAG_COUNT][2] = {
	[FLAG_CONTROL] = { "`control", "--control" },
	[FLAG_BUILD_ID_MMAP] = { "buildid-mmap", "build id in mmap" },
	[FLAG_NO_BPF] = { "no-bpf-event" },
	[FLAG_COMPRESS] = { "ompression" },
	[FLAG_USER_CHAINS] = { "user-callchains" },
	[FLAG_STEPS] = { "Too many events" }, /* each step takes a descriptor a thread and CPU */
};

static bool has_flag(const struct perf_plan *plan, enum optional_flag flag)
{
	return !(plan->dropped_flags & 1U << flag);
}

static bool is_clock(const char *event)
{
	return !strcmp(event, "cpu-clock") || !strcmp(event, "task-clock");
}

static bool has_small_ring(const struct perf_plan *plan)
{
	return plan->ring_pages <= SMALL_RING_PAGES;
}

static uint64_t first_rate_hz(const struct perf_plan *plan)
{
	/* Frame pointers beside DWARF are for the few stacks that DWARF cannot give. */
	if (session_is_system_wide(plan->session) ||
	    (!plan->uses_dwarf && !plan->may_give_up_dwarf &&
	     perf_plan_prefers_dwarf(plan->session)))
		return 0;
	if (!plan->uses_dwarf)
		return FP_FIRST_HZ;
	return has_small_ring(plan) ? DWARF_FIRST_HZ / 2 : DWARF_FIRST_HZ;
}

/* Works out what follows from the choice of event, flags and ring. */
static void settle(struct perf_plan *plan)
{
	const char *event = plan->events[plan->event];

	if (plan->may_give_up_dwarf && plan->ring_pages < MIN_DWARF_RING_PAGES)
		plan->uses_dwarf = false;
	plan->pace = (struct pace){ 0 };
	if (plan->session->rate_hz)
		pace_init_fixed(&plan->pace, plan->session->rate_hz);
	if (!is_clock(event))
		return;
	snprintf(plan->event_name, sizeof(plan->event_name), "%s%s", event,
		 plan->is_user_only ? ":u" : "");
	if (plan->session->rate_hz)
		return;
	if (has_flag(plan, FLAG_CONTROL) && has_flag(plan, FLAG_STEPS))
		pace_init_slowing(&plan->pace, first_rate_hz(plan));
	else
		pace_init_fixed(&plan->pace, PACE_MIDDLE_HZ);
}

static void list_events(struct perf_plan *plan)
{
	const char *wanted = plan->session->options->event;

	if (wanted && strcmp(wanted, "cpu-clock"))
		plan->events[plan->event_count++] = wanted;
	plan->events[plan->event_count++] = "cpu-clock";
	if (!wanted || strcmp(wanted, "task-clock"))
		plan->events[plan->event_count++] = "task-clock";
	/* For any other event perf fails, but for this one it would fall back without a word. */
	if (wanted &&
	    (slice_starts_with(slice_of(wanted), SLICE("cycles")) ||
	     slice_starts_with(slice_of(wanted), SLICE("cpu-cycles"))) &&
	    !kernel_allows(KERNEL_CYCLES, 0))
		plan->event = 1;
}

static bool check_permission(pid_t pid, struct error *err)
{
	SCOPED(buf) why = { 0 };

	if (kernel_allows(KERNEL_USER_SAMPLES, pid))
		return true;
	kernel_explain_refusal(pid, errno, &why);
	if (pid > 0)
		return error_set(err, "perf cannot sample pid %d: %s", pid, buf_string(&why));
	return error_set(err, "perf cannot sample %s: %s", pid ? "the whole system" : "the command",
			 buf_string(&why));
}

/*
 * A walk by frame pointers is right only if every function on the stack keeps one, and a program
 * may call or start anything: few C libraries do, and compilers leave them out of leaves. DWARF
 * unwinding follows frame pointers where code has no tables, so it serves all. But the stack dumps
 * of a whole system are too many, and hold other people's data.
 */
bool perf_plan_prefers_dwarf(const struct session *session)
{
#ifdef __x86_64__
	return session->options->call_graph == CALL_GRAPH_AUTO &&
	       (session->options->cgroup || !session->options->all_cpus);
#else
	(void)session;
	return false; /* read could not unwind it */
#endif
}

bool perf_plan_init(struct perf_plan *plan, struct session *session, enum call_graph call_graph,
		    struct error *err)
{
	const char *chosen = getenv("PERFPIPE_PERF");

	*plan = (struct perf_plan){ .session = session };
	session->max_rate_hz = kernel_max_rate_hz();
	perf_list_init(&plan->perfs);
	while (chosen && *chosen && plan->perfs.len > 1)
		free(plan->perfs.paths[--plan->perfs.len]);
	vec_for_each(&session->attached, pid)
		if (!check_permission(*pid, err))
			return false;
	if (!check_permission(session_is_system_wide(session) ? KERNEL_ALL_CPUS : 0, err))
		return false;
	if (!plan->perfs.len)
		return error_set(err, "there is no perf; install linux-perf, or set PERFPIPE_PERF");

	plan->is_user_only = !kernel_allows(KERNEL_KERNEL_SAMPLES, 0);
	if (!kernel_allows(KERNEL_BUILD_ID_MMAP, 0))
		plan->dropped_flags |= 1U << FLAG_BUILD_ID_MMAP;
	plan->may_give_up_dwarf = call_graph == CALL_GRAPH_AUTO && perf_plan_prefers_dwarf(session);
	plan->uses_dwarf = call_graph == CALL_GRAPH_DWARF || plan->may_give_up_dwarf;
	plan->ring_pages = kernel_ring_pages(plan->uses_dwarf ? DWARF_RING_PAGES : FP_RING_PAGES,
					     rank_from_environment() != NULL);
	list_events(plan);
	settle(plan);
	return true;
}

void perf_plan_fini(struct perf_plan *plan)
{
	perf_list_fini(&plan->perfs);
}

struct arguments {
	struct cli_words words;
	struct arena arena;
};

static void arguments_fini(struct arguments *args)
{
	vec_fini(&args->words);
	arena_fini(&args->arena);
}

static void add_word(struct arguments *args, const char *word)
{
	vec_push(&args->words, arena_copy(&args->arena, slice_of(word)).ptr);
}

PRINTF_LIKE(3, 4)
static void add_option(struct arguments *args, const char *option, const char *value, ...)
{
	SCOPED(buf) text = { 0 };
	va_list rest;

	va_start(rest, value);
	buf_vprintf(&text, value, rest);
	va_end(rest);
	add_word(args, option);
	add_word(args, buf_string(&text));
}

static void add_events(const struct perf_plan *plan, struct arguments *args)
{
	const char *event = plan->events[plan->event];
	SCOPED(buf) events = { 0 };

	if (plan->pace.len > 1)
		pace_describe_events(&plan->pace, plan->event_name, &events);
	else
		buf_add(&events, slice_of(is_clock(event) ? plan->event_name : event));
	add_option(args, "-e", "%s", buf_string(&events));
	if (plan->pace.len)
		add_option(args, "-F", "%" PRIu64, pace_rate_hz(&plan->pace));
	/* Newer kernels refuse an ordinary user kernel frames, even on a ":u" event. */
	if (plan->is_user_only && has_flag(plan, FLAG_USER_CHAINS))
		add_word(args, "--user-callchains");
	if (!plan->uses_dwarf) {
		add_word(args, "-g");
		return;
	}
	add_option(args, "--call-graph", "dwarf,%d", has_small_ring(plan) ? 8192 : 16384);
	if (has_flag(plan, FLAG_COMPRESS))
		add_word(args, "--compression-level=1");
}

static void add_targets(const struct session *session, const struct pid_list *pids,
			struct arguments *args)
{
	SCOPED(buf) list = { 0 };

	if (session_is_system_wide(session)) {
		add_word(args, "-a");
		if (session->options->cgroup)
			add_option(args, "-G", "%s",
				   *session->cgroup.name ? session->cgroup.name : "/");
		return;
	}
	vec_for_each(pids, pid)
		buf_printf(&list, "%s%d", list.len ? "," : "", *pid);
	add_option(args, "-p", "%s", buf_string(&list));
}

static void add_manners(const struct perf_plan *plan, struct arguments *args)
{
	add_option(args, "-k", "CLOCK_MONOTONIC");
	add_word(args, "--no-buildid-cache");
	/* Without it, perf reads its whole file again at the end to find the build ids. */
	if (has_flag(plan, FLAG_BUILD_ID_MMAP))
		add_word(args, "--buildid-mmap");
	/* Without it, perf waits up to a second at the end for the thread that follows BPF. */
	if (has_flag(plan, FLAG_NO_BPF))
		add_word(args, "--no-bpf-event");
	if (!has_flag(plan, FLAG_CONTROL))
		add_word(args, "--no-buffering");
	/* perf's own half second is too little for a process with thousands of threads. */
	add_option(args, "--proc-map-timeout", "5000");
	add_option(args, "-m", "%u", plan->ring_pages);
}

struct perf_process *perf_plan_start(struct perf_plan *plan, const char *path,
				     const struct pid_list *pids, struct error *err)
{
	SCOPED(arguments) args = { 0 };

	add_manners(plan, &args);
	add_events(plan, &args);
	vec_for_each(&plan->session->options->perf_args, word)
		add_word(&args, *word);
	add_targets(plan->session, pids, &args);
	vec_push(&args.words, NULL);

	/* Finishing without perfrec, it would leave its steps with different names. */
	struct perf_spec spec = { .perf = plan->perfs.paths[plan->perf],
				  .path = path,
				  .args = args.words.items,
				  .lacks_control = !has_flag(plan, FLAG_CONTROL),
				  .orphan_signal = plan->pace.len > 1 ? SIGKILL : SIGINT };
	struct perf_process *perf = perf_process_start(plan->session, &spec, err);

	if (perf)
		pace_begin(&plan->pace, plan->event_name, perf);
	return perf;
}

static bool mentions(struct slice complaints, const char *clue)
{
	return clue && slice_search(complaints, slice_of(clue));
}

bool perf_plan_adapt(struct perf_plan *plan, struct slice complaints)
{
	/* Other perfs of this user, such as other ranks', share the memory that may be locked. */
	if ((mentions(complaints, "mapping pages") || mentions(complaints, "ailed to mmap")) &&
	    plan->ring_pages != 1) {
		plan->ring_pages = MAX(1, plan->ring_pages / 4);
		settle(plan);
		return true;
	}
	for (enum optional_flag flag = 0; flag < FLAG_COUNT; flag++) {
		if (!has_flag(plan, flag) || (!mentions(complaints, flag_clues[flag][0]) &&
					      !mentions(complaints, flag_clues[flag][1])))
			continue;
		plan->dropped_flags |= 1U << flag;
		settle(plan);
		return true;
	}
	return false;
}

bool perf_plan_fall_back(struct perf_plan *plan)
{
	if (plan->event + 1 < plan->event_count) {
		plan->event++;
	} else if (plan->perf + 1 < plan->perfs.len) {
		plan->perf++;
		plan->event = plan->event_count = 0;
		list_events(plan);
	} else {
		return false;
	}
	settle(plan);
	return true;
}

/* A tracepoint is "GROUP:NAME", and other events have only a few letters after a colon. */
static bool needs_kernel(const char *event)
{
	const char *colon = strchr(event, ':');

	return colon && (colon[1 + strspn(colon + 1, "ukhpPGHSDIWe")] || strchr(colon, 'k'));
}

static void report_other_event(const struct perf_plan *plan)
{
	SCOPED(buf) text = { 0 };

	buf_printf(&text, "the event %s is not available, so %s is sampled", plan->events[0],
		   plan->events[plan->event]);
	if (plan->is_user_only && needs_kernel(plan->events[0])) {
		buf_add(&text, SLICE("; "));
		kernel_explain_user_only(&text);
	}
	session_note(plan->session, "perfrec", "%s", buf_string(&text));
}

void perf_plan_report(const struct perf_plan *plan)
{
	struct session *session = plan->session;

	session->has_dwarf_stacks = plan->uses_dwarf;
	if (session->options->call_graph == CALL_GRAPH_SMART)
		session_label(session, 0, LABEL_CALL_GRAPH, SLICE("smart"));
	else
		session_label(session, 0, LABEL_CALL_GRAPH,
			      plan->uses_dwarf ? SLICE("dwarf") : SLICE("fp"));
	if (plan->may_give_up_dwarf && !plan->uses_dwarf)
		session_note(session, "perfrec",
			     "perf follows frame pointers, which much code lacks: too little "
			     "memory may be locked for DWARF; raise "
			     "`ulimit -l`");
	if (plan->perf)
		session_note(session, "perfrec", "%s would not record, so %s does",
			     plan->perfs.paths[0], plan->perfs.paths[plan->perf]);
	if (plan->event)
		report_other_event(plan);
	if (session->rate_hz > session->max_rate_hz)
		session_note(session, "perfrec",
			     "sampling at about %" PRIu64 " Hz, which is all that "
			     "kernel.perf_event_max_sample_rate allows",
			     session->max_rate_hz);
}
