#include "import/perftext/script.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/fork.h"
#include "base/input.h"
#include "base/install.h"
#include "base/intern.h"
#include "base/number.h"
#include "import/perftext/parser.h"
#include "import/perftext/warning.h"
#include "stream/sniff.h"

/* Once any field is named, a tracepoint has no call chain unless that is named too. */
#define FIELDS "+pid,+ip,+sym,+symoff,+dso"
#define MAX_MESSAGES 20
#define SHELL_SIGNAL_STATUS 128 /* a wrapper script exits with this plus the signal */
#define MAX_DISTINCT_MESSAGES 10000

/* A perf whose stdout is a pipe, and whose stderr is kept. Zeroed is not started. */
struct spawned {
	struct input *text;	/* its stdout */
	int status;		/* as waitpid() gives it, after spawned_wait() */
	struct intern messages; /* likewise: the distinct lines of its stderr */
	pid_t pid;
	int messages_fd;
};

struct child_setup {
	const char *const *argv;
	int text_fd, messages_fd;
};

static void exec_perf(const void *context, int *report_fd)
{
	const struct child_setup *child_setup = context;

	(void)report_fd;
	if (dup2(child_setup->text_fd, STDOUT_FILENO) >= 0 &&
	    dup2(child_setup->messages_fd, STDERR_FILENO) >= 0)
		execvp(child_setup->argv[0], (char *const *)child_setup->argv);
}

static bool spawned_start(struct spawned *perf, const char *const *argv, struct error *err)
{
	AUTO_CLOSE int messages_fd = memfd_create("perf-stderr", MFD_CLOEXEC);
	int ends[2];
	pid_t pid = 0;

	if (messages_fd < 0 || pipe2(ends, O_CLOEXEC))
		return error_errno(err, "cannot run %s", argv[0]);
	perf->text = input_from_fd(ends[0], "perf script's text");

	/* A parent may have left SIGCHLD ignored, and then the status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);

	/* A perf that hangs never notices a closed pipe, so it is killed with this process. */
	struct child_setup child_setup = { argv, ends[1], messages_fd };
	int failure = fork_tied(&pid, SIGKILL, exec_perf, &child_setup) ? 0 : errno;

	close(ends[1]);
	if (failure && pid > 0)
		waitpid(pid, NULL, 0);
	if (failure)
		return error_set(err, "cannot run %s: %s", argv[0], strerror(failure));
	perf->pid = pid;
	perf->messages_fd = fcntl(messages_fd, F_DUPFD_CLOEXEC, 0);
	return true;
}

static void spawned_wait(struct spawned *perf)
{
	struct slice line;

	while (waitpid(perf->pid, &perf->status, 0) < 0 && errno == EINTR)
		;
	perf->pid = 0;
	lseek(perf->messages_fd, 0, SEEK_SET);

	AUTO(input) *in = input_from_fd(perf->messages_fd, "perf's stderr");

	while (intern_count(&perf->messages) < MAX_DISTINCT_MESSAGES &&
	       input_line(in, &line) != LINE_NONE) {
		line = slice_trim(line);
		if (line.len && !slice_equal(line, SLICE("Warning:")))
			intern_add(&perf->messages, line);
	}
}

/* The signal that killed it, or 0. */
static int spawned_signal(const struct spawned *perf)
{
	if (WIFSIGNALED(perf->status))
		return WTERMSIG(perf->status);

	int number = WEXITSTATUS(perf->status) - SHELL_SIGNAL_STATUS;

	return number > 0 && sigabbrev_np(number) ? number : 0;
}

/* Kills it if it still runs, and leaves @perf zeroed. */
static void spawned_fini(struct spawned *perf)
{
	if (perf->pid) {
		kill(perf->pid, SIGKILL);
		spawned_wait(perf);
	}
	input_free(perf->text);
	intern_fini(&perf->messages);
	*perf = (struct spawned){ 0 };
}

struct run {
	const struct script_options *options;
	struct sink *sink;
	const char *perf;
	char *binaries_dir; /* a build-id cache beside the recording, or NULL */
	bool no_inline;

	struct spawned script;
	struct parser_totals totals;
};

static void run_fini(struct run *run)
{
	free(run->binaries_dir);
	spawned_fini(&run->script);
}

static bool start_script(struct run *run, bool with_fields, struct error *err)
{
	const char *argv[20] = { run->perf };
	size_t argc = 1;

	if (run->binaries_dir) {
		argv[argc++] = "--buildid-dir";
		argv[argc++] = run->binaries_dir;
	}
	argv[argc++] = "script";
	argv[argc++] = "-i";
	argv[argc++] = run->options->path;
	argv[argc++] = "--force"; /* the file may be another user's */
	argv[argc++] = "--header";
	argv[argc++] = "--ns";
	argv[argc++] = "--show-lost-events";
	if (run->no_inline)
		argv[argc++] = "--no-inline";
	if (with_fields) {
		argv[argc++] = "-F";
		argv[argc++] = run->options->source_lines ? FIELDS ",+srcline" : FIELDS;
	}
	spawned_fini(&run->script);
	return spawned_start(&run->script, argv, err);
}

static bool run_script(struct run *run, bool with_fields, struct error *err)
{
	if (!start_script(run, with_fields, err))
		return false;

	AUTO(parser) *parser = parser_new(run->script.text, run->sink);
	bool is_understood = parser_read(parser, err);

	/* If the text makes no sense because perf died, that is the thing to report. */
	if (!is_understood && input_peek(run->script.text, 1).len)
		return false;
	spawned_wait(&run->script);
	if (!is_understood && !spawned_signal(&run->script))
		return false;
	run->totals = parser_finish(parser, run->script.status);
	return true;
}

/* `perf script` does not print throttling, but this counts it without naming a frame. */
static void report_throttling(const struct run *run)
{
	const char *path = run->options->path;
	const char *argv[] = { run->perf, "report", "--stats", "--force", "-i", path, NULL };
	SCOPED(spawned) stats = { 0 };
	struct slice line, word;
	struct error err;
	uint64_t times;

	if (!spawned_start(&stats, argv, &err))
		return;
	while (input_line(stats.text, &line) != LINE_NONE) {
		line = slice_trim(line);
		if (!slice_strip_prefix(&line, SLICE("THROTTLE events:")))
			continue;
		line = slice_trim(line);
		if (slice_split(&line, ' ', &word) && number_parse(word, &times) && times)
			sink_lose(run->sink, UNKNOWN, "samples",
				  "the kernel throttled the sampling of %s %" PRIu64
				  " %s; lower -F",
				  path, times, times == 1 ? "time" : "times");
		return;
	}
}

static bool was_refused(const struct run *run)
{
	return run->script.status && !spawned_signal(&run->script) && !run->totals.kept;
}

static bool said(const struct run *run, struct slice words)
{
	vec_for_each(&run->script.messages.keys, line)
		if (slice_search(*line, words))
			return true;
	return false;
}

static void describe_end(const struct run *run, struct buf *to)
{
	int number = spawned_signal(&run->script);

	if (!number)
		buf_printf(to, "%s exited with status %d", run->perf,
			   WEXITSTATUS(run->script.status));
	else if (sigabbrev_np(number))
		buf_printf(to, "%s died of SIG%s (%s)", run->perf, sigabbrev_np(number),
			   strsignal(number));
	else
		buf_printf(to, "%s died of signal %d", run->perf, number);
	buf_printf(to, " on %s, which `perfpipe read` may open", run->options->path);
}

static void relay_messages(const struct run *run)
{
	uint32_t count = intern_count(&run->script.messages);
	bool counted_loss = run->totals.perf_lost;
	struct warning warning;

	for (uint32_t i = 0; i < count; i++) {
		struct slice line = intern_key(&run->script.messages, i);
		bool is_known = warning_find(line, &warning);

		if (is_known && warning.tells_of_loss) {
			/* Its records have given the number that these two sum up. */
			if (!counted_loss || !slice_starts_with(line, SLICE("Processed ")))
				sink_lose(run->sink, UNKNOWN, "samples", "perf said: %s", line.ptr);
		} else if (i < MAX_MESSAGES) {
			sink_note(run->sink, "perf said: %s", line.ptr);
		}
	}
	if (count > MAX_MESSAGES)
		sink_note(run->sink, "perf said more; run `perf script` to see it all");
}

static bool report_end(const struct run *run, struct error *err)
{
	struct catalog *cat = run->sink->cat;
	SCOPED(buf) end = { 0 };

	relay_messages(run);
	if (!run->script.status) {
		if (!run->totals.kept)
			sink_note(run->sink,
				  "%s has no samples: the run was too short for its rate",
				  run->options->path);
		return true;
	}
	describe_end(run, &end);
	if (was_refused(run))
		return error_set(err, "%s", buf_string(&end));
	sink_put_lost(run->sink,
		      &(struct lost){ .time_ns = UNKNOWN,
				      .pid = UNKNOWN,
				      .source = catalog_add_string(cat, SCRIPT_LOST_SOURCE),
				      .count = UNKNOWN,
				      .reason = catalog_add_name(cat, buf_slice(&end)),
				      .what = catalog_add_string(cat, "samples") });
	return true;
}

/* Fails if @path is plainly another tool's input. */
static bool check_kind(const char *path, struct error *err)
{
	AUTO(input) *in = input_open(path, err);

	if (!in)
		return false;

	enum input_kind kind = sniff_input(in);

	if (kind == KIND_PERF_DATA && input_seekable_fd(in) < 0)
		return error_set(
			err, "%s is compressed, which perf cannot read; use `perfpipe read`", path);
	if (kind == KIND_PERF_TEXT)
		return error_set(
			err, "%s is `perf script` text; use `perfpipe parse` without --data", path);
	return kind == KIND_STREAM || kind == KIND_PACK ? sniff_refuse(in, kind, err) : true;
}

/* Where perfrec keeps the binaries of containers. */
static char *find_binaries_dir(const char *recording)
{
	AUTO_FREE char *copy = xstrdup(recording);
	AUTO_FREE char *dir = xasprintf("%s/symbols", dirname(copy));
	AUTO_FREE char *cache = xasprintf("%s/.build-id", dir);

	return file_is_directory(cache) ? TAKE(dir) : NULL;
}

static bool run_perf(const struct script_options *options, const struct stat *info,
		     struct sink *sink, struct error *err)
{
	bool can_reread = !S_ISFIFO(info->st_mode);
	SCOPED(perf_list) perfs = { 0 };
	SCOPED(run) run = { .options = options, .sink = sink };
	AUTO_FREE char *addr2line = install_search_path("addr2line");

	perf_list_init(&perfs);
	if (!perfs.len)
		return error_set(err,
				 "there is no perf to run; use `perfpipe read`, which needs none");

	/* Without addr2line, perf dies of SIGPIPE when it first asks for inlined frames. */
	if (!addr2line && options->source_lines)
		return error_set(err, "perf needs addr2line for --srcline; use `perfpipe read`");
	if (!addr2line && !options->no_inline)
		sink_note(sink, "inlined frames are left out, as perf needs addr2line for them");
	run.perf = perfs.paths[0];
	run.no_inline = options->no_inline || !addr2line;
	run.binaries_dir = find_binaries_dir(options->path);

	if (!run_script(&run, true, err))
		return false;
	if (can_reread && was_refused(&run) && said(&run, SLICE("Cannot print")) &&
	    !run_script(&run, false, err))
		return false;
	/* perf's own words for a file that is no recording would not help. */
	if (S_ISREG(info->st_mode) && !run.totals.kept && !spawned_signal(&run.script)) {
		if (!check_kind(options->path, err))
			return false;
		if (!info->st_size) {
			sink_lose(sink, UNKNOWN, "samples",
				  "%s is empty: perf died before it wrote anything", options->path);
			return true;
		}
	}
	if (can_reread && !run.script.status)
		report_throttling(&run);
	return report_end(&run, err);
}

bool script_read(const struct script_options *options, struct sink *sink, struct error *err)
{
	struct stat info = { .st_mode = S_IFIFO };

	if (strcmp(options->path, "-") && stat(options->path, &info))
		return error_errno(err, "%s", options->path);
	return run_perf(options, &info, sink, err);
}
