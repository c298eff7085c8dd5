#include "collect/runtime/runtime_spy.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/punctual.h"
#include "guest/jit_layout.h"
#include "guest/sample_layout.h"

#define RATE_HZ 100
#define INTERVAL_TEXT "10ms"

/* Ten years: asprof needs a duration, and stops at SIGINT. */
#define FOREVER_TEXT "315360000"

/* A profiler that was stopped sooner than this has not failed by having no output. */
#define ATTACH_NS (300 * NS_PER_MS)

/* What it gets to stop in, and more after a long run, as it then has more to write. */
#define STOP_NS (5 * NS_PER_SECOND)
#define RUN_PER_WRITING_TIME 20

#define MAX_REASON_LEN 160

/* The JVM itself writes the file, and async-profiler gives a meaning to ',' and '%' in its name. */
static bool jvm_can_write(pid_t pid, const struct session *session)
{
	AUTO_FREE char *process = xasprintf("/proc/%d", pid);
	AUTO_FREE char *its_view = xasprintf("/proc/%d/root%s", pid, session->dir);
	struct stat owner, ours, its;

	return !strpbrk(session->dir, ",%") && !stat(process, &owner) &&
	       owner.st_uid == geteuid() && !stat(session->dir, &ours) && !stat(its_view, &its) &&
	       ours.st_dev == its.st_dev && ours.st_ino == its.st_ino;
}

void runtime_spy_prepare(void)
{
	unsetenv(SAMPLE_FOLDER_VARIABLE);
	unsetenv(JIT_FOLDER_VARIABLE);
	ask_for_prompt_wakeups();
}

/* rbspy keeps a steady beat, and two with the same one can be in each other's way at every sample.
 */
static unsigned rate_hz(const struct runtime_spy *spy)
{
	static const unsigned beats_hz[] = { 101, 99, 103, 97 };

	return spy->kind == RUNTIME_RUBY ? beats_hz[spy->serial % ARRAY_LEN(beats_hz)] : RATE_HZ;
}

bool runtime_spy_start(struct runtime_spy *spy, struct session *session, struct error *err)
{
	AUTO_FREE char *pid = xasprintf("%d", spy->pid);
	AUTO_FREE char *rate = xasprintf("%u", rate_hz(spy));
	const char *path = runtime_journal_profile_path(spy->journal);
	bool to_stdout = spy->kind == RUNTIME_JAVA && !jvm_can_write(spy->pid, session);
	/* clang-format off */
	const char *const commands[RUNTIME_KINDS][18] = {
		[RUNTIME_PYTHON] = { spy->program, "record", "--pid", pid, "--rate", rate,
				     "--nonblocking", "--threads", "--format", "chrometrace",
				     "--output", path },
		[RUNTIME_RUBY] = { spy->program, "record", "--pid", pid, "--rate", rate,
				   "--nonblocking", "--silent", "--format", "summary",
				   "--file", "/dev/null", "--raw-file", path,
				   spy->skips_idle ? "--on-cpu" : NULL },
		[RUNTIME_JAVA] = { spy->program, "-d", FOREVER_TEXT, "-e", "cpu", "-i", INTERVAL_TEXT,
				   "-t", "-a", "-o", "collapsed", pid, to_stdout ? NULL : "-f", path },
	};
	/* clang-format on */
	struct child_spec spec = { .argv = commands[spy->kind],
				   .prepare = runtime_spy_prepare,
				   .stdout_path = to_stdout ? path : NULL };

	runtime_journal_start(spy->journal, spy->kind, rate_hz(spy));
	spy->child = child_start(session, &spec, err);
	spy->started_ns = clock_now_ns();
	return spy->child;
}

void runtime_spy_fini(struct runtime_spy *spy)
{
	child_free(TAKE(spy->child));
}

void runtime_spy_stop(struct runtime_spy *spy)
{
	spy->stop_asked_ns = clock_now_ns();
}

static bool has_said(const struct runtime_spy *spy, struct slice text)
{
	SCOPED(buf) messages = { 0 };

	child_messages(spy->child, &messages);
	return slice_search(buf_slice(&messages), text);
}

/*
 * Cut short while it attaches, asprof would leave a file in the JVM's directory. And it takes a
 * JVM that has ended and has not been reaped for one that lives.
 */
static bool can_be_signalled(const struct runtime_spy *spy)
{
	return spy->kind != RUNTIME_JAVA ||
	       (spy->is_ready && (process_is_alive(spy->pid) || kill(spy->pid, 0)));
}

static bool is_overdue(const struct runtime_spy *spy)
{
	/* Half, so that the reason is logged before perfrec gives up on the whole collector. */
	int64_t patience_ns = spy->child->session->options->timeout_ns / 2;
	int64_t now_ns = clock_now_ns();

	if (!spy->stop_asked_ns)
		return !spy->is_ready && now_ns - spy->started_ns > patience_ns;

	int64_t writing_ns = (spy->stop_asked_ns - spy->started_ns) / RUN_PER_WRITING_TIME;

	return now_ns - spy->stop_asked_ns > MIN(patience_ns, STOP_NS + writing_ns);
}

static void supervise(struct runtime_spy *spy)
{
	if (spy->stop_asked_ns && !spy->was_signalled && can_be_signalled(spy)) {
		child_signal(spy->child, SIGINT);
		spy->was_signalled = true;
	}
	if (is_overdue(spy)) {
		child_signal(spy->child, SIGKILL);
		spy->was_killed = true;
	}
}

static void describe_failure(const struct runtime_spy *spy, struct buf *why)
{
	int status = spy->child->status;

	buf_printf(why, "%s ", runtime_facts[spy->kind].profiler);
	if (spy->was_killed || (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT))
		buf_printf(why, "hung %s", spy->is_ready ? "at the end" : "while it attached");
	else if (has_said(spy, SLICE("ermission")) || has_said(spy, SLICE("not permitted")))
		buf_printf(why, "may not read this process: run as root, or set "
				"kernel.yama.ptrace_scope to 0");
	else if (child_succeeded(spy->child))
		buf_printf(why, "wrote nothing");
	else
		child_describe_end(spy->child, why);
	why->len = MIN(why->len, MAX_REASON_LEN);
}

static enum spy_state judge(struct runtime_spy *spy, struct buf *why)
{
	struct stat output;
	bool wrote = !stat(runtime_journal_profile_path(spy->journal), &output) && output.st_size;
	int64_t had_ns = (spy->stop_asked_ns ?: clock_now_ns()) - spy->started_ns;

	runtime_journal_end(spy->journal);
	/* py-spy's trace is about 1 GB an hour, and shrinks 40 times. */
	if (wrote && spy->kind == RUNTIME_PYTHON)
		runtime_journal_compress_profile(spy->journal);
	/* rbspy writes its header even if it cannot attach. A JVM writes at exit without asprof. */
	if (wrote && (child_succeeded(spy->child) || spy->kind == RUNTIME_JAVA))
		return SPY_DONE;
	if (had_ns < ATTACH_NS && (spy->stop_asked_ns || !process_is_alive(spy->pid)))
		return SPY_DONE;
	/* It reads the last thread to have held the GVL, and fails while that one has ended. */
	if (spy->kind == RUNTIME_RUBY && !spy->skips_idle && has_said(spy, SLICE("Dropped ")))
		return SPY_GAVE_UP;
	describe_failure(spy, why);
	return SPY_FAILED;
}

enum spy_state runtime_spy_step(struct runtime_spy *spy, struct buf *why)
{
	spy->is_ready =
		spy->is_ready || has_said(spy, slice_of(runtime_facts[spy->kind].ready_text));
	if (spy->child->ended)
		return judge(spy, why);
	supervise(spy);
	return SPY_RUNNING;
}
