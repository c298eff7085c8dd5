#include "import/perftext/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/fork.h"

#define SHELL_SIGNAL_STATUS 128 /* a wrapper script exits with this plus the signal */
#define MAX_DISTINCT_MESSAGES 10000

void spawned_fini(struct spawned *perf)
{
	if (perf->pid) {
		kill(perf->pid, SIGKILL);
		spawned_wait(perf);
	}
	input_free(perf->text);
	intern_fini(&perf->messages);
	*perf = (struct spawned){ 0 };
}

struct birth {
	const char *const *argv;
	int text_fd, messages_fd;
};

static void become_perf(const void *context, int *report_fd)
{
	const struct birth *birth = context;

	(void)report_fd;
	if (dup2(birth->text_fd, STDOUT_FILENO) >= 0 &&
	    dup2(birth->messages_fd, STDERR_FILENO) >= 0)
		execvp(birth->argv[0], (char *const *)birth->argv);
}

bool spawned_start(struct spawned *perf, const char *const *argv, struct error *err)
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
	struct birth birth = { argv, ends[1], messages_fd };
	int failure = fork_tied(&pid, SIGKILL, become_perf, &birth) ? 0 : errno;

	close(ends[1]);
	if (failure && pid > 0)
		waitpid(pid, NULL, 0);
	if (failure)
		return error_set(err, "cannot run %s: %s", argv[0], strerror(failure));
	perf->pid = pid;
	perf->messages_fd = fcntl(messages_fd, F_DUPFD_CLOEXEC, 0);
	return true;
}

void spawned_wait(struct spawned *perf)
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

int spawned_signal(const struct spawned *perf)
{
	if (WIFSIGNALED(perf->status))
		return WTERMSIG(perf->status);

	int number = WEXITSTATUS(perf->status) - SHELL_SIGNAL_STATUS;

	return number > 0 && sigabbrev_np(number) ? number : 0;
}
