#include "supervise/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/diag.h"
#include "recording/labels.h"
#include "supervise/process.h"

/* A request is one of these or a signal's number. The answer to a run is a pid or -errno. */
#define REQUEST_RUN 0
#define REQUEST_RELEASE (-1)

/* execvp() builds a path, and for a script without "#!" a copy of argv, on the stack. */
#define STACK_BYTES ((size_t)16 << 20)

struct birth {
	const struct launcher_spec *spec;
	pid_t perfrec;
	int failure;
};

static bool send_number(int socket, int number)
{
	return send(socket, &number, sizeof(number), MSG_NOSIGNAL) == sizeof(number);
}

static bool receive_number(int socket, int *number)
{
	return TEMP_FAILURE_RETRY(recv(socket, number, sizeof(*number), 0)) == sizeof(*number);
}

/* It shares the launcher's memory until exec(), as after vfork(), on a stack unknown to ASan. */
__attribute__((no_sanitize_address)) static int become_command(void *argument)
{
	struct birth *birth = argument;
	const struct launcher_spec *spec = birth->spec;

	/* Under Yama, a process may otherwise be traced only by its ancestors. */
	if (spec->lets_profilers_trace)
		prctl(PR_SET_PTRACER, birth->perfrec);
	if (spec->ignores_sigchld)
		signal(SIGCHLD, SIG_IGN);
	sigprocmask(SIG_SETMASK, spec->mask, NULL);
	execvp(spec->command[0], spec->command);
	birth->failure = errno;
	return 127;
}

static int start_run(const struct launcher_spec *spec, char *stack)
{
	struct birth birth = { .spec = spec, .perfrec = getppid() };
	pid_t pid = clone(become_command, stack + STACK_BYTES,
			  CLONE_PARENT | CLONE_VM | CLONE_VFORK | SIGCHLD, &birth);

	if (pid < 0)
		return -errno;
	return birth.failure ? -birth.failure : pid;
}

static bool take_pending(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	return sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == signal;
}

/* Held open here, perfrec's lock and --ready-fd would outlive their use. The user's own stay. */
static void close_private_descriptors(int socket)
{
	SCOPED(pid_list) fds = { 0 };

	process_list_numbers("/proc/self/fd", &fds);
	vec_for_each(&fds, fd)
		if (*fd != socket && fcntl(*fd, F_GETFD) == FD_CLOEXEC)
			close(*fd);
}

void launcher_list_user_fds(struct pid_list *fds)
{
	SCOPED(pid_list) all = { 0 };

	process_list_numbers("/proc/self/fd", &all);
	vec_for_each(&all, fd)
		if (*fd > STDERR_FILENO && !fcntl(*fd, F_GETFD))
			vec_push(fds, *fd);
}

/* Their numbers stay taken, or a file of ours could get one and be mistaken for stdout. */
static int release(const struct pid_list *fds)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	vec_for_each(fds, fd)
		close(*fd);
	return 0;
}

static _Noreturn void serve(const struct launcher_spec *spec, int socket)
{
	char *stack = xmalloc(STACK_BYTES);
	int request;

	prctl(PR_SET_NAME, LAUNCHER_COMM);
	close_private_descriptors(socket);
	send_number(socket, 0);
	while (receive_number(socket, &request)) {
		if (request == REQUEST_RUN)
			send_number(socket, start_run(spec, stack));
		else if (request == REQUEST_RELEASE)
			send_number(socket, release(spec->user_fds));
		else
			send_number(socket, take_pending(request));
	}
	_exit(0);
}

bool launcher_start(struct launcher *launcher, const struct launcher_spec *spec, struct error *err)
{
	int ends[2], greeting;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_errno(err, "cannot start the command");

	pid_t pid = fork();

	if (!pid) {
		close(ends[0]);
		serve(spec, ends[1]);
	}
	close(ends[1]);
	if (pid < 0 || !receive_number(ends[0], &greeting)) {
		error_errno(err, "cannot start the command");
		close(ends[0]);
		return false;
	}
	*launcher = (struct launcher){ .pid = pid, .socket = ends[0] };
	return true;
}

void launcher_fini(struct launcher *launcher)
{
	if (!launcher->pid)
		return;
	close(launcher->socket);
	waitpid(launcher->pid, NULL, 0);
	launcher->pid = 0;
}

static int ask(const struct launcher *launcher, int request)
{
	int answer;

	return send_number(launcher->socket, request) && receive_number(launcher->socket, &answer)
		       ? answer
		       : -ECHILD;
}

pid_t launcher_run(const struct launcher *launcher)
{
	int answer = ask(launcher, REQUEST_RUN);

	if (answer > 0)
		return answer;
	errno = -answer;
	return -1;
}

void launcher_release_user_fds(const struct launcher *launcher, const struct pid_list *fds)
{
	ask(launcher, REQUEST_RELEASE);
	release(fds);
}

bool launcher_saw_signal(const struct launcher *launcher, int signal)
{
	return launcher->pid && ask(launcher, signal) > 0;
}

int launcher_explain(const char *program, int failure)
{
	diag_print("cannot run %s: %s", program,
		   failure == ENOENT && !strchr(program, '/') ? "command not found"
							      : strerror(failure));
	return failure == ENOENT ? 127 : 126;
}
