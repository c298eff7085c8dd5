#include "supervise/then.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/cli.h"
#include "base/diag.h"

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

int then_run(const char *program, const char *dir, char **environment, struct signals *signals)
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
