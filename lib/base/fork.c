#include "base/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/intern.h"

#define STATUS_NOT_RUN 127

bool fork_tied(pid_t *pid, int orphan_signal, fork_become *become, const void *context)
{
	pid_t parent = getpid();
	int report[2], failure;

	if (pipe2(report, O_CLOEXEC))
		return false;
	*pid = fork();
	if (!*pid) {
		prctl(PR_SET_PDEATHSIG, orphan_signal);
		if (getppid() == parent)
			become(context, &report[1]);
		failure = errno;
		file_write_all(report[1], KEY_OF(failure));
		_exit(STATUS_NOT_RUN);
	}
	failure = *pid < 0 ? errno : 0;
	close(report[1]);

	bool failed = file_read_some(report[0], (char *)&failure, sizeof(failure)) > 0 || failure;

	close(report[0]);
	errno = failure;
	return !failed;
}
