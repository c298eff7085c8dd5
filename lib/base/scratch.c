#include "base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"

static _Noreturn void clean_up_later(const char *path, int lifeline)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid(); /* out of reach of a SIGKILL for the whole pipeline */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != lifeline)
			close(fd);
	file_read_some(lifeline, &byte, 1);
	_exit(!file_remove_tree(path));
}

bool scratch_init(struct scratch *scratch, struct error *err)
{
	AUTO_FREE char *path = file_make_scratch(err);
	int ends[2] = { -1, -1 };

	*scratch = (struct scratch){ 0 };
	if (!path)
		return false;

	pid_t cleaner = pipe2(ends, O_CLOEXEC) ? -1 : fork();

	if (!cleaner) {
		close(ends[1]);
		clean_up_later(path, ends[0]);
	}
	if (cleaner > 0) {
		*scratch = (struct scratch){ TAKE(path), cleaner, ends[1] };
	} else {
		error_errno(err, "cannot start a process to clean up %s", path);
		auto_close(&ends[1]);
		rmdir(path);
	}
	auto_close(&ends[0]);
	return cleaner > 0;
}

void scratch_fini(struct scratch *scratch)
{
	if (!scratch->path)
		return;
	close(scratch->lifeline);
	while (waitpid(scratch->cleaner, NULL, 0) < 0 && errno == EINTR)
		;
	free(TAKE(scratch->path));
}
