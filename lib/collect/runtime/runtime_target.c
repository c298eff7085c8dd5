#include "collect/runtime/runtime_target.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/install.h"
#include "base/number.h"
#include "guest/sample_layout.h"
#include "import/stacks/journal.h"

/* A process that has used less is idle, or is a fork that is about to exec. */
#define ACTIVE_CPU_NS (5 * NS_PER_MS)

/* A script that a build runs for less is not worth a word. */
#define NOTABLE_CPU_NS (100 * NS_PER_MS)

/* An exec grows less likely with age, so the checks grow rarer. */
#define CHECKS_PER_AGE 8
#define LONGEST_CHECK_GAP_NS NS_PER_SECOND

/* By these ages a program has loaded its libraries, and a JVM has started. */
#define LOADED_NS (200 * NS_PER_MS)
#define JVM_STARTED_NS (5 * NS_PER_SECOND)

/* A JVM takes an attach before it has quite started, and then refuses the agent its interface. */
#define JVM_START_CPU_NS (200 * NS_PER_MS)

#define MAX_PROFILERS 64

/* py-spy holds all that it has seen in memory, so a long run is a series of them. */
#define MAX_PROFILER_BYTES (UINT64_C(256) << 20)
#define SHORTEST_RUN_NS (10 * NS_PER_SECOND)
#define LONGEST_PYSPY_RUN_NS (300 * NS_PER_SECOND)

/* The part of --max-disk that the runtime profilers get. */
#define DISK_SHARE 8

struct runtime_target *runtime_target_new(struct runtime_context *context, pid_t pid, bool is_older)
{
	struct runtime_target *target = xcalloc(1, sizeof(*target));

	target->context = context;
	target->pid = pid;
	target->is_urgent = pid_list_has(&context->session->attached, pid);
	target->seen_ns = clock_now_ns() - (is_older ? LOADED_NS : 0);
	target->cpu_when_seen_ns = is_older ? process_cpu_ns(pid) : 0;
	return target;
}

static uint64_t size_of(const char *path)
{
	struct stat file;

	return stat(path, &file) ? 0 : (uint64_t)file.st_size;
}

/* Deletes the oldest journals, each with its profile, until the rest fit. */
static void limit_disk_use(struct runtime_context *context, const struct runtime_journal *journal)
{
	const char *paths[] = { runtime_journal_path(journal),
				runtime_journal_profile_path(journal) };
	uint64_t limit = context->session->options->max_disk_bytes / DISK_SHARE;
	uint64_t bytes = 0;
	size_t first;

	if (!limit)
		return;
	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		vec_push(&context->files, xstrdup(paths[i]));
	for (first = context->files.len; first; first -= 2) {
		bytes += size_of(context->files.items[first - 1]) +
			 size_of(context->files.items[first - 2]);
		if (bytes > limit && first < context->files.len)
			break;
	}
	if (first && !context->has_deleted_files)
		session_lose(
			context->session, "perfrec", "runtime stacks",
			"the runtime profiler's oldest files are deleted, to stay within "
			"--max-disk; native stacks stand for any of that time not yet in totals");
	context->has_deleted_files |= first > 0;
	for (size_t i = 0; i < first; i++) {
		unlink(context->files.items[i]);
		free(context->files.items[i]);
	}
	context->files.len -= first;
	memmove(context->files.items, context->files.items + first,
		context->files.len * sizeof(char *));
}

static void close_journal(struct runtime_target *target)
{
	if (target->state == TARGET_PROFILED)
		target->context->running--;
	runtime_spy_fini(&target->spy);
	if (target->journal)
		limit_disk_use(target->context, target->journal);
	runtime_journal_free(TAKE(target->journal));
	target->state = TARGET_DONE;
}

void runtime_target_free(struct runtime_target *target)
{
	close_journal(target);
	child_free(target->jcmd);
	buf_fini(&target->comm);
	buf_fini(&target->auxv);
	free(target);
}

static bool open_journal(struct runtime_target *target)
{
	struct runtime_context *context = target->context;
	struct error err;

	if (target->journal)
		return true;
	target->journal =
		runtime_journal_open(context->session, target->pid, ++context->serial, &err);
	if (!target->journal)
		session_lose(context->session, "runtime", "stacks", "%s", err.message);
	return target->journal;
}

static void fail(struct runtime_target *target, struct slice reason)
{
	bool *has_complained = &target->context->has_complained[target->kind];

	if (!target->is_embedded && open_journal(target)) {
		runtime_journal_fail(target->journal, slice_trim(buf_slice(&target->comm)), reason);
		if (!*has_complained)
			diag_print("no %s stacks for pid %d: %.*s",
				   runtime_facts[target->kind].name, target->pid,
				   SLICE_ARGS(reason));
		*has_complained = true;
	}
	close_journal(target);
}

static void start_profiler(struct runtime_target *target)
{
	struct runtime_context *context = target->context;
	struct error err;

	if (context->running == MAX_PROFILERS) {
		fail(target, SLICE("too many processes are being profiled"));
		return;
	}
	target->state = TARGET_DONE;
	if (!open_journal(target))
		return;
	target->spy = (struct runtime_spy){
		.kind = target->kind,
		.pid = target->pid,
		.serial = context->serial,
		.program = context->profilers[target->kind],
		.journal = target->journal,
		.skips_idle = target->skips_idle,
	};
	if (!runtime_spy_start(&target->spy, context->session, &err)) {
		fail(target, slice_of(err.message));
		return;
	}
	context->running++;
	target->state = TARGET_PROFILED;
	target->next_check_ns = 0;
}

static enum jvm_attach may_attach(const struct runtime_target *target)
{
	if (target->kind != RUNTIME_JAVA)
		return JVM_ATTACH_SAFE;
	return runtime_jvm_attach(target->pid, clock_now_ns() - target->seen_ns > JVM_STARTED_NS);
}

/* perf's stacks of it will mean little to the user, who may not know that there are better. */
static void advise(struct runtime_target *target)
{
	const struct runtime_facts *facts = &runtime_facts[target->kind];
	bool *has_complained = &target->context->has_complained[target->kind];

	/* For JIT code, the reader of perf.data knows whether there was a map. */
	if (target->is_embedded || *has_complained || target->kind > RUNTIME_RUBY)
		return;
	*has_complained = true;

	AUTO_FREE char *text =
		xasprintf("to see %s functions in the CPU stacks, install %s and record again",
			  facts->name, facts->profiler);

	session_advise(target->context->session, "runtime", slice_of(text));
}

/* perfpipe's own sampler takes a Python's stacks from within, which is exact. */
static bool has_sampler(const struct runtime_target *target)
{
	SCOPED(buf) environment = { 0 };

	return target->kind == RUNTIME_PYTHON && target->context->session->options->command &&
	       process_read(target->pid, "environ", &environment) &&
	       slice_search(buf_slice(&environment), SLICE(SAMPLE_FOLDER_VARIABLE "="));
}

static void watch(struct runtime_target *target)
{
	int64_t now_ns = clock_now_ns();
	int64_t age_ns = now_ns - target->seen_ns;

	if (now_ns < target->next_check_ns)
		return;
	target->next_check_ns = now_ns + MIN(age_ns / CHECKS_PER_AGE, LONGEST_CHECK_GAP_NS);

	int64_t cpu_ns = process_cpu_ns(target->pid);

	if (!target->is_urgent && cpu_ns - target->cpu_when_seen_ns < ACTIVE_CPU_NS)
		return;
	target->kind = runtime_of_executable(target->pid);
	target->is_embedded = !target->kind;
	if (!target->kind && age_ns >= LOADED_NS)
		target->kind = runtime_of_libraries(target->pid);
	if (!target->kind || has_sampler(target))
		return;
	process_read(target->pid, "comm", &target->comm);
	process_read(target->pid, "auxv", &target->auxv);
	if (!target->context->profilers[target->kind]) {
		if (jit_maps_has(&target->context->maps, target->pid))
			return;
		if (target->kind == RUNTIME_NODE)
			jit_maps_follow_foreign(&target->context->maps, target->pid);
		if (!target->context->is_passive)
			target->state = TARGET_MAPPED;
		else if (cpu_ns - target->cpu_when_seen_ns >= NOTABLE_CPU_NS)
			advise(target);
		return;
	}
	if (target->kind == RUNTIME_JAVA && cpu_ns < JVM_START_CPU_NS)
		return;

	enum jvm_attach attach = may_attach(target);

	if (attach == JVM_ATTACH_SAFE)
		start_profiler(target);
	else if (attach == JVM_ATTACH_REFUSED)
		fail(target, SLICE("the JVM runs with -XX:+DisableAttachMechanism"));
}

/* Whether it has called exec, perhaps for the same program. One that has ended has not. */
static bool has_called_exec(const struct runtime_target *target)
{
	SCOPED(buf) auxv = { 0 };

	return process_read(target->pid, "auxv", &auxv) && auxv.len > 2 * sizeof(long) &&
	       !slice_equal(buf_slice(&auxv), buf_slice(&target->auxv));
}

static bool is_due_for_restart(const struct runtime_target *target)
{
	const struct runtime_spy *spy = &target->spy;
	int64_t rotate_ns = target->context->session->options->rotate_ns;
	int64_t age_ns = clock_now_ns() - spy->started_ns;

	return age_ns > SHORTEST_RUN_NS &&
	       ((rotate_ns && age_ns > rotate_ns) ||
		(target->kind == RUNTIME_PYTHON && age_ns > LONGEST_PYSPY_RUN_NS) ||
		process_private_bytes(spy->child->pid) > MAX_PROFILER_BYTES);
}

static void watch_again(struct runtime_target *target)
{
	close_journal(target);
	if (!target->is_ending)
		target->state = TARGET_WATCHED;
	target->next_check_ns = 0;
}

/* Whether it is time for the checks that are made now and then. */
static bool is_time_to_check(struct runtime_target *target)
{
	if (clock_now_ns() < target->next_check_ns)
		return false;
	target->next_check_ns = clock_now_ns() + JOURNAL_POLL_NS;
	return true;
}

static void step_profiler(struct runtime_target *target)
{
	SCOPED(buf) why = { 0 };

	if (!target->spy.stop_asked_ns && (target->is_ending || is_time_to_check(target))) {
		bool called_exec = has_called_exec(target);

		/* The CPU time of another program must not go to the last stack of this one. */
		if (!called_exec && target->kind != RUNTIME_JAVA)
			runtime_journal_poll(target->journal);
		if (called_exec || target->is_ending || is_due_for_restart(target))
			runtime_spy_stop(&target->spy);
	}

	enum spy_state state = runtime_spy_step(&target->spy, &why);

	if (state == SPY_RUNNING)
		return;
	if (state == SPY_GAVE_UP) {
		target->skips_idle = true;
		session_advise(
			target->context->session, "runtime",
			SLICE("rbspy gave up on a process and was restarted with --on-cpu; "
			      "time without the GVL may then be under a neighbouring function"));
	}
	if (has_called_exec(target) || state == SPY_GAVE_UP ||
	    (state == SPY_DONE && target->spy.stop_asked_ns))
		watch_again(target);
	else if (state == SPY_FAILED)
		fail(target, buf_slice(&why));
	else
		close_journal(target);
}

/* Copies the process's perf map into the recording, or says that there is none. */
static void save_perf_map(struct runtime_target *target)
{
	/* Node may be seen, and end, before it gets to write its map. */
	bool was_brief =
		target->kind == RUNTIME_NODE && clock_now_ns() - target->seen_ns < LOADED_NS;
	bool has_map = target->holds_map ||
		       symbol_saver_hold_perf_map(&target->context->saver, target->pid);

	symbol_saver_release(&target->context->saver, target->pid);
	if (has_map || was_brief)
		target->state = TARGET_DONE;
	else
		fail(target, slice_of(runtime_facts[target->kind].no_map));
}

/* A JVM writes its map when it exits, or when it is asked to. */
static bool start_jcmd(struct runtime_target *target)
{
	AUTO_FREE char *jcmd = install_search_path("jcmd");
	AUTO_FREE char *pid = xasprintf("%d", target->pid);
	struct child_spec spec = { .argv = (const char *[]){ jcmd, pid, "Compiler.perfmap", NULL },
				   .prepare = runtime_spy_prepare };
	struct error err;

	if (target->kind == RUNTIME_JAVA && jcmd && may_attach(target) == JVM_ATTACH_SAFE)
		target->jcmd = child_start(target->context->session, &spec, &err);
	return target->jcmd;
}

static void step_mapped(struct runtime_target *target)
{
	if (target->is_ending && start_jcmd(target))
		target->state = TARGET_MAPPING;
	else if (target->is_ending)
		save_perf_map(target);
	else if (!is_time_to_check(target))
		return;
	else if (has_called_exec(target))
		watch_again(target);
	else if (!target->holds_map) /* In a container, the map goes with the process. */
		target->holds_map =
			symbol_saver_hold_perf_map(&target->context->saver, target->pid);
}

void runtime_target_step(struct runtime_target *target)
{
	if (target->state == TARGET_WATCHED && target->is_ending)
		target->state = TARGET_DONE;
	else if (target->state == TARGET_WATCHED)
		watch(target);
	else if (target->state == TARGET_PROFILED)
		step_profiler(target);
	else if (target->state == TARGET_MAPPED)
		step_mapped(target);
	else if (target->state == TARGET_MAPPING && target->jcmd->ended)
		save_perf_map(target);
}
