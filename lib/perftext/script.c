#include "perftext/script.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/install.h"
#include "base/sniff.h"
#include "perftext/parser.h"
#include "perftext/warning.h"

/* Once any field is named, a tracepoint has no call chain unless that is named too. */
#define FIELDS "+pid,+ip,+sym,+symoff,+dso"
#define MAX_MESSAGES 20
#define SHELL_SIGNAL_STATUS 128 /* a wrapper script exits with this plus the signal */

struct run {
	const struct script_options *options;
	struct sink *sink;
	const char *perf;
	char *binaries_dir; /* a build-id cache beside the recording, or NULL */
	bool no_inline;

	int status;		/* as waitpid() gives it */
	struct intern messages; /* the distinct lines of perf's stderr */
	struct parser_totals totals;
};

static void run_fini(struct run *run)
{
	free(run->binaries_dir);
	intern_fini(&run->messages);
}

/* Returns the pid, or -1 and sets errno. */
static pid_t spawn_perf(const struct run *run, bool with_fields, int text_fd, int messages_fd)
{
	const char *argv[20] = { run->perf };
	posix_spawn_file_actions_t actions;
	size_t argc = 1;
	pid_t pid;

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

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, text_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, messages_fd, STDERR_FILENO);
	errno = posix_spawnp(&pid, run->perf, &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return errno ? -1 : pid;
}

static void collect_messages(struct run *run, int fd)
{
	struct slice line;

	lseek(fd, 0, SEEK_SET);

	AUTO(input) *in = input_from_fd(fd, "perf's stderr");

	intern_fini(&run->messages);
	while (input_line(in, &line) != LINE_NONE) {
		line = slice_trim(line);
		if (line.len && !slice_equal(line, SLICE("Warning:")))
			intern_add(&run->messages, line);
	}
}

static bool run_perf(struct run *run, bool with_fields, struct error *err)
{
	AUTO_CLOSE int messages_fd = memfd_create("perf-stderr", MFD_CLOEXEC);
	int ends[2];

	if (messages_fd < 0 || pipe2(ends, O_CLOEXEC))
		return error_errno(err, "cannot run %s", run->perf);

	AUTO(input) *in = input_from_fd(ends[0], "perf script's text");
	AUTO(parser) *parser = parser_new(in, run->sink);
	pid_t pid = spawn_perf(run, with_fields, ends[1], messages_fd);

	close(ends[1]);
	if (pid < 0)
		return error_errno(err, "cannot run %s", run->perf);

	bool good = parser_read(parser, err);

	if (!good)
		kill(pid, SIGKILL);
	while (waitpid(pid, &run->status, 0) < 0 && errno == EINTR)
		;
	if (good)
		run->totals = parser_finish(parser, run->status);
	collect_messages(run, fcntl(messages_fd, F_DUPFD_CLOEXEC, 0));
	return good;
}

static int fatal_signal(int status)
{
	if (WIFSIGNALED(status))
		return WTERMSIG(status);

	int number = WEXITSTATUS(status) - SHELL_SIGNAL_STATUS;

	return number > 0 && sigabbrev_np(number) ? number : 0;
}

static bool was_refused(const struct run *run)
{
	return run->status && !fatal_signal(run->status) && !run->totals.kept;
}

static bool said(const struct run *run, struct slice words)
{
	vec_for_each(&run->messages.keys, line)
		if (slice_search(*line, words))
			return true;
	return false;
}

static void describe_end(const struct run *run, struct buf *to)
{
	int number = fatal_signal(run->status);

	if (!number)
		buf_printf(to, "%s exited with status %d", run->perf, WEXITSTATUS(run->status));
	else if (sigabbrev_np(number))
		buf_printf(to, "%s died of SIG%s (%s)", run->perf, sigabbrev_np(number),
			   strsignal(number));
	else
		buf_printf(to, "%s died of signal %d", run->perf, number);
	buf_printf(to, " on %s, which `perfpipe read` may open", run->options->path);
}

static void relay_messages(const struct run *run)
{
	uint32_t count = intern_count(&run->messages);
	bool counted_loss = run->totals.perf_lost;
	struct warning warning;

	for (uint32_t i = 0; i < count; i++) {
		struct slice line = intern_key(&run->messages, i);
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
	if (!run->status) {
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

/* Anything that is not plainly another tool's input is left for perf to judge. */
static bool check_recording(const char *path, bool *is_empty, struct error *err)
{
	struct stat info;

	if (strcmp(path, "-") && stat(path, &info))
		return error_errno(err, "%s", path);
	if (!strcmp(path, "-") || !S_ISREG(info.st_mode))
		return true;

	AUTO(input) *in = input_open(path, err);

	if (!in)
		return false;

	enum input_kind kind = sniff_input(in);

	*is_empty = !info.st_size;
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

bool script_read(const struct script_options *options, struct sink *sink, struct error *err)
{
	SCOPED(perf_list) perfs = { 0 };
	SCOPED(run) run = { .options = options, .sink = sink };
	AUTO_FREE char *addr2line = install_search_path("addr2line");
	bool is_empty = false;

	if (!check_recording(options->path, &is_empty, err))
		return false;
	if (is_empty) {
		sink_lose(sink, UNKNOWN, "samples",
			  "%s is empty: perf died before it wrote anything", options->path);
		return true;
	}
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

	/* A parent may have left SIGCHLD ignored, and then perf's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	if (!run_perf(&run, true, err))
		return false;
	if (was_refused(&run) && said(&run, SLICE("Cannot print")) && !run_perf(&run, false, err))
		return false;
	return report_end(&run, err);
}
