#include "supervise/signals.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

static bool is_ignored(int signal)
{
	struct sigaction action;

	return !sigaction(signal, NULL, &action) && action.sa_handler == SIG_IGN;
}

bool signals_init(struct signals *signals, struct error *err)
{
	static const int taken[] = { SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };
	sigset_t set;

	/* While it is ignored, children leave no status. */
	signals->user_ignores_sigchld = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_LEN(taken); i++)
		sigaddset(&set, taken[i]);
	if (!is_ignored(SIGHUP)) /* as under nohup */
		sigaddset(&set, SIGHUP);
	signals->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	/* With these blocked, the write that would raise them fails instead. */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, &signals->user_mask);
	return signals->fd >= 0 || error_errno(err, "cannot wait for signals");
}

void signals_fini(struct signals *signals)
{
	auto_close(&signals->fd);
}

int signals_take(struct signals *signals)
{
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		signals->saw_ctrl_c |= info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL;
		if (info.ssi_signo != SIGCHLD)
			return (int)info.ssi_signo;
	}
	return 0;
}

void signals_die_of_ctrl_c(const struct signals *signals, int status)
{
	sigset_t set;

	if (!signals->saw_ctrl_c || status != 128 + SIGINT)
		return;
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	raise(SIGINT);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

bool signal_means_stop(int signal)
{
	return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

int signal_shell_status(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
