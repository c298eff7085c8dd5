/*
 * A recording goes through these steps: claim the directory, start the collectors, say that they
 * are ready, run the command as often as asked, follow what outlives it, stop the collectors, and
 * hand the directory to the program of --then.
 */
#include "supervise/perfrec.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/file.h"
#include "base/install.h"
#include "recording/directory.h"
#include "recording/labels.h"
#include "supervise/supervisor.h"

#define SOURCE "perfrec"
#define READY_WORD SLICE("ready\n")

/* Each retry is this many times faster, up to a rate that leaves a virtual machine time to work. */
#define RETRY_FACTOR 10
#define RETRY_MAX_HZ 24999

/* What outlives the command is idle once it has used less than the first in the second. */
#define SURVIVOR_BUSY_CPU_NS (15 * NS_PER_MS)
#define SURVIVOR_IDLE_NS (1500 * NS_PER_MS)

enum outcome {
	OUTCOME_COMPLETE,  /* every run succeeded */
	OUTCOME_CUT_SHORT, /* by a failure or a signal */
	OUTCOME_TIME_UP,
};

static enum outcome run_repeatedly(struct supervisor *sup, int64_t deadline_ns, bool may_retry)
{
	uint64_t repeat = sup->session->options->repeat;

	for (uint64_t done = 0; done < repeat; done++) {
		if (done)
			supervisor_restart(sup, false);
		if (sup->stop_signal) {
			sup->run_status = 128 + sup->stop_signal;
			return OUTCOME_CUT_SHORT;
		}
		if (!supervisor_launch(sup))
			return OUTCOME_CUT_SHORT;
		if (done + 1 == repeat && !may_retry)
			supervisor_release_descriptors(sup);
		if (!supervisor_wait(sup, deadline_ns))
			return OUTCOME_TIME_UP;
		if (!sup->run_status)
			continue;
		if (done + 1 < repeat)
			session_note(sup->session, SOURCE,
				     "run %" PRIu64 " of %" PRIu64
				     " failed, so the rest are not made",
				     done + 1, repeat);
		return OUTCOME_CUT_SHORT;
	}
	return OUTCOME_COMPLETE;
}

/* Stops perf to see whether it got anything, and if not starts a faster one. */
static bool prepare_retry(struct supervisor *sup)
{
	struct session *session = sup->session;
	uint64_t rate_hz = session->rate_hz;

	supervisor_stop(sup, true);
	if (!session->rate_was_too_low || session->has_other_samples || sup->stop_signal)
		return false;
	rate_hz = rate_hz ? MAX(rate_hz, MIN(rate_hz * RETRY_FACTOR, RETRY_MAX_HZ)) : RETRY_MAX_HZ;
	session->rate_hz = MIN(rate_hz, session->max_rate_hz);
	session_note(session, SOURCE, "no CPU samples: %s; running it again at %" PRIu64 " Hz",
		     session->why_empty, session->rate_hz);
	free(TAKE(session->why_empty));
	session->rate_was_too_low = false;
	supervisor_restart(sup, true);
	return true;
}

/* The command's processes that are still there. Zeroed is empty. */
struct survivors {
	struct pid_list pids;
	int64_t cpu_ns; /* of those, and of all that have been reaped */
	pid_t first_pid;
	struct process_usage first;
};

static void survivors_fini(struct survivors *left)
{
	pid_list_fini(&left->pids);
}

/* Returns false once there is none. One that has just died may have left a child that was missed.
 */
static bool find_survivors(struct session *session, struct survivors *left)
{
	struct process_usage usage;
	bool has_first = false;

	session_find_targets(session, &left->pids);
	if (!left->pids.len)
		return false;
	left->cpu_ns = session->reaped.all_ns;
	vec_for_each(&left->pids, pid) {
		if (!process_is_alive(*pid) || !process_read_usage(*pid, &usage))
			continue;
		left->cpu_ns += usage.own.all_ns + usage.children.all_ns;
		if (!has_first) {
			left->first_pid = *pid;
			left->first = usage;
		}
		has_first = true;
	}
	return true;
}

/*
 * A daemon, or a script that ends in "&", does its work after the command has ended. That work is
 * recorded too. But a server never ends, so not once it is idle, and not beyond --timeout.
 */
static void follow_survivors(struct supervisor *sup, int64_t deadline_ns)
{
	struct session *session = sup->session;
	SCOPED(survivors) left = { 0 };
	int64_t began_ns = clock_now_ns(), now_ns = began_ns, busy_ns = began_ns, busy_cpu_ns = 0;
	bool has_told = false;

	if (!session_follows_command(session) || !supervisor_is_recording(sup))
		return;
	if (!session->options->duration_ns)
		deadline_ns = now_ns + MIN(session->options->timeout_ns, INT64_MAX - now_ns);
	for (;; supervisor_tend(sup), now_ns = clock_now_ns()) {
		if (!find_survivors(session, &left))
			return;
		if (llabs(left.cpu_ns - busy_cpu_ns) >= SURVIVOR_BUSY_CPU_NS) {
			busy_ns = now_ns;
			busy_cpu_ns = left.cpu_ns;
		}
		if (sup->stop_signal || now_ns >= deadline_ns ||
		    now_ns - busy_ns >= SURVIVOR_IDLE_NS)
			break;
		if (!has_told && now_ns - began_ns > SURVIVOR_IDLE_NS) {
			diag_print(
				"the command has ended, but %s (pid %d) is at work; recording it "
				"until it ends or idles, or Ctrl-C",
				left.first.comm, left.first_pid);
			has_told = true;
		}
	}
	if (!left.first_pid)
		return;
	if (sup->stop_signal || now_ns - busy_ns >= SURVIVOR_IDLE_NS)
		session_note(session, SOURCE,
			     "%s (pid %d) runs on after the recording; -p can follow it",
			     left.first.comm, left.first_pid);
	else
		session_lose(session, SOURCE, "later samples",
			     "%s (pid %d) runs on, and was still at work %.1f s after the command; "
			     "--duration or -p can follow it for longer",
			     left.first.comm, left.first_pid,
			     (double)(now_ns - began_ns) / NS_PER_SECOND);
}

static void record_command(struct supervisor *sup, int64_t deadline_ns)
{
	uint64_t retries = sup->session->options->retry;
	enum outcome outcome;

	do {
		outcome = run_repeatedly(sup, deadline_ns, retries);
		if (outcome != OUTCOME_TIME_UP)
			follow_survivors(sup, deadline_ns);
	} while (outcome == OUTCOME_COMPLETE && retries-- && prepare_retry(sup));
	supervisor_release_descriptors(sup);
	supervisor_stop(sup, false);
	if (outcome != OUTCOME_TIME_UP || !sup->run)
		return;
	diag_print("--duration is over: sending SIGTERM to the command");
	kill(sup->run, SIGTERM);
	supervisor_wait(sup, INT64_MAX);
	if (sup->run_status == 128 + SIGTERM)
		sup->run_status = EXIT_SUCCESS;
}

static void explain_emptiness(struct session *session)
{
	if (!session->why_empty || session->has_other_samples)
		return;

	const char *advice = session_follows_command(session)
				     ? "; try a higher -F, --retry or --repeat"
				     : "; try a higher -F or a longer recording";

	session_note(session, SOURCE, "no CPU samples: %s%s", session->why_empty,
		     session->rate_was_too_low ? advice : "");
}

static bool clear_ready_file(const char *path, struct error *err)
{
	struct stat file;

	if (lstat(path, &file) || S_ISFIFO(file.st_mode))
		return true;
	if (!S_ISREG(file.st_mode) || (size_t)file.st_size > READY_WORD.len)
		return error_set(err, "--ready-file %s exists and holds something else", path);
	return !unlink(path) || error_errno(err, "cannot remove %s", path);
}

/* Removes a file that an earlier run left, which would say "ready" too soon. */
static bool ready_prepare(const struct record_options *options, struct error *err)
{
	int fd = (int)MIN(options->ready_fd, INT32_MAX);

	if (fd && (fcntl(fd, F_GETFL) < 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY))
		return error_set(err, "--ready-fd %d is not open for writing", fd);
	if (fd > STDERR_FILENO)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return !options->ready_file || clear_ready_file(options->ready_file, err);
}

static bool ready_announce(const struct record_options *options, struct error *err)
{
	int fd = (int)options->ready_fd;

	if (fd && !file_write_all(fd, READY_WORD))
		return error_errno(err, "cannot write to --ready-fd %d", fd);
	if (fd > STDERR_FILENO)
		close(fd);
	if (!options->ready_file)
		return true;

	/* Opened for reading too, a FIFO does not make perfrec wait for its reader. */
	AUTO_CLOSE int file =
		open(options->ready_file, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);

	return (file >= 0 && file_write_all(file, READY_WORD)) ||
	       error_errno(err, "cannot write %s", options->ready_file);
}

/* Wrapping a job in a profiler must not keep it from running. */
static bool may_go_on(const struct supervisor *sup, struct error *err)
{
	if (supervisor_is_recording(sup))
		return true;
	if (!sup->session->options->command)
		return error_set(err, "nothing can be recorded (see `perfpipe doctor`)");
	if (cli_is_strict())
		return error_set(err, "nothing can be recorded, so under --strict the command is "
				      "not run (see `perfpipe doctor`)");
	diag_print("WARNING: nothing can be recorded; the command runs unprofiled (see `perfpipe "
		   "doctor`)");
	return true;
}

/* Returns whether there is a recording. @status is set either way. */
static bool record(struct session *session, struct signals *signals, int *status)
{
	const struct record_options *options = session->options;
	SCOPED(supervisor) sup = { 0 };
	struct error err;

	if (!supervisor_init(&sup, session, signals, &err)) {
		*status = cli_fail(&err);
		return false;
	}
	supervisor_start(&sup);
	if (sup.stop_signal || !may_go_on(&sup, &err) || !ready_announce(options, &err)) {
		*status = sup.stop_signal ? 128 + sup.stop_signal : cli_fail(&err);
		return false;
	}
	session_label_time(session, 0, LABEL_START, clock_now_ns());

	int64_t now_ns = clock_now_ns();
	int64_t deadline_ns = now_ns + MIN(options->duration_ns ?: INT64_MAX, INT64_MAX - now_ns);

	if (options->command) {
		record_command(&sup, deadline_ns);
	} else {
		supervisor_wait(&sup, deadline_ns);
		supervisor_stop(&sup, false);
	}
	session_label_time(session, 0, LABEL_WALL_TIME, session->recorded_ns);
	*status = sup.run_status;
	return !options->command || session->has_launched;
}

/* Or a file of ours would take the number, and get the diagnostics. The command sees it closed. */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
}

/* setenv() leaves the old strings alone, so their addresses are enough. */
static char **copy_environment(void)
{
	size_t count = 0;

	while (environ[count])
		count++;
	return memcpy(xcalloc(count + 1, sizeof(char *)), environ, count * sizeof(char *));
}

/* Returns 0, or a shell's status. A mistyped command must not cost an earlier recording. */
static int check_command(char **command)
{
	AUTO_FREE char *path = command ? install_search_path(command[0]) : NULL;

	if (!command || path)
		return 0;
	return launcher_explain(
		command[0], strchr(command[0], '/') && !access(command[0], F_OK) ? EACCES : ENOENT);
}

/* Returns the finished directory, which the caller frees, or NULL. */
static char *make_recording(const struct record_options *options, char **user_environment,
			    struct signals *signals, int *status)
{
	struct error err;
	AUTO(session) *session =
		ready_prepare(options, &err) ? session_open(options, user_environment, &err) : NULL;

	if (!session) {
		*status = cli_fail(&err);
		return NULL;
	}
	if (!record(session, signals, status)) {
		directory_discard(session->dir);
		return NULL;
	}
	explain_emptiness(session);
	if (!session_finish(session, &err)) {
		cli_fail(&err);
		*status = *status ?: EXIT_FAILURE;
	}
	if (!options->output && !options->then_program)
		diag_print("the recording is in %s", session->dir);
	return TAKE(session->dir);
}

/* Returns 0 or an errno. */
static int spawn(pid_t *pid, const char *const *argv, char **environment, const sigset_t *mask)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, mask);

	int failure =
		posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return failure;
}

/* Runs `@program [--strict] @dir` with stdout on stderr. Returns its status as a shell would. */
static int then_run(const char *program, const char *dir, char **environment,
		    struct signals *signals)
{
	const char *argv[] = { program, cli_is_strict() ? "--strict" : dir,
			       cli_is_strict() ? dir : NULL, NULL };
	pid_t pid;
	int status;

	while (signals_take(signals))
		; /* those were meant for the recording */

	int failure = spawn(&pid, argv, environment, &signals->user_mask);

	if (failure) {
		diag_print("cannot run %s: %s", program, strerror(failure));
		return EXIT_FAILURE;
	}
	while (waitpid(pid, &status, WNOHANG) != pid) {
		poll(&(struct pollfd){ .fd = signals->fd, .events = POLLIN }, 1, -1);
		for (int signal; (signal = signals_take(signals));)
			if (signal == SIGTERM || signal == SIGHUP)
				kill(pid, signal);
	}
	if (WIFSIGNALED(status))
		diag_print("%s was killed by SIG%s; the recording is in %s", program,
			   sigabbrev_np(WTERMSIG(status)) ?: "RT", dir);
	return signal_shell_status(status);
}

int perfrec_run(const struct record_options *options)
{
	AUTO_FREE char **user_environment = copy_environment();
	SCOPED(signals) signals = { .fd = -1 };
	struct error err;
	int status = check_command(options->command);

	if (status)
		return status;
	occupy_standard_descriptors();
	if (!signals_init(&signals, &err))
		return cli_fail(&err);

	AUTO_FREE char *dir = make_recording(options, user_environment, &signals, &status);

	if (dir && options->then_program) {
		int then_status = then_run(options->then_program, dir, user_environment, &signals);

		status = status ?: then_status;
	}
	signals_die_of_ctrl_c(&signals, status);
	return status ?: cli_done();
}
