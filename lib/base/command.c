#include "base/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/buf.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/install.h"

#define STATUS_SIGNALLED 128

struct start {
	const struct command *command;
	int output_fd;
};

/* A group of its own does not get the terminal's signals, so they are passed on to it. */
static volatile sig_atomic_t running_group;

static void wait_for_group(pid_t group)
{
	while (waitpid(-group, NULL, 0) > 0)
		continue;
}

static void stop_group_and_die(int number)
{
	if (running_group) {
		kill(-running_group, SIGTERM);
		wait_for_group(running_group);
	}
	signal(number, SIG_DFL);
	raise(number);
}

static void adopt_group(pid_t group)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

	running_group = group;
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (size_t i = 0; i < ARRAY_LEN(fatal); i++)
		if (signal(fatal[i], stop_group_and_die) == SIG_IGN)
			signal(fatal[i], SIG_IGN);
}

void command_fini(struct command *command)
{
	if (command->pid > 0) {
		kill(command->leads_group ? -command->pid : command->pid, SIGTERM);
		command_wait(command);
	}
	listing_fini(&command->argv);
	listing_fini(&command->settings);
}

void command_add_stage(struct command *command, const char *name)
{
	AUTO_FREE char *relative = xasprintf("libexec/perfpipe/%s", name);

	vec_push(&command->argv, install_path(relative));
}

void command_add(struct command *command, const char *format, ...)
{
	struct buf word = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&word, format, args);
	va_end(args);
	buf_string(&word);
	vec_push(&command->argv, word.ptr);
}

static void become(const void *context, int *report_fd)
{
	const struct start *start = context;
	const struct command *command = start->command;

	*report_fd = fcntl(*report_fd, F_DUPFD_CLOEXEC, COMMAND_EXTRA_FD + 1);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	if (command->leads_group) {
		setpgid(0, 0);
		signal(SIGTTOU, SIG_IGN); /* it may still write to the terminal */
	}
	vec_for_each(&command->settings, setting)
		if (strchr(*setting, '=') ? putenv(*setting) : unsetenv(*setting))
			return;
	if (dup2(start->output_fd, STDOUT_FILENO) < 0 ||
	    (command->directory && chdir(command->directory)))
		return;
	if (command->extra_fd &&
	    (dup2(command->extra_fd, COMMAND_EXTRA_FD) < 0 || fcntl(COMMAND_EXTRA_FD, F_SETFD, 0)))
		return;
	if (command->drops_stderr)
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	execv(command->argv.items[0], command->argv.items);
}

bool command_start(struct command *command, const char *name, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_errno(err, "cannot make a pipe");

	AUTO_CLOSE int output_fd = ends[1];

	/* An ignored SIGCHLD, which is inherited, would take the status away. */
	signal(SIGCHLD, SIG_DFL);
	command->output = input_from_fd(ends[0], name);
	vec_push(&command->argv, NULL);
	command->argv.len--;
	if (!fork_tied(&command->pid, SIGTERM, become, &(struct start){ command, output_fd })) {
		error_errno(err, "cannot run %s", command->argv.items[0]);
		command_wait(command);
		return false;
	}
	if (command->leads_group)
		adopt_group(command->pid);
	return true;
}

int command_wait(struct command *command)
{
	int status = 0;

	input_free(TAKE(command->output));
	while (command->pid > 0 && waitpid(command->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	if (command->pid > 0 && command->leads_group) {
		wait_for_group(command->pid);
		running_group = 0;
	}
	command->pid = 0;
	return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

char *command_describe_end(int status)
{
	const char *name =
		status > STATUS_SIGNALLED ? sigabbrev_np(status - STATUS_SIGNALLED) : NULL;

	return name ? xasprintf("was killed by SIG%s", name)
		    : xasprintf("failed with status %d", status);
}
