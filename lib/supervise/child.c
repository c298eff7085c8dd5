#include "supervise/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/number.h"
#include "recording/directory.h"

#define MAX_MESSAGES ((size_t)64 << 10)
#define MAX_DESCRIPTION 400
#define KILL_PATIENCE_NS NS_PER_SECOND

/* @fds[i] becomes descriptor i, and no other stays open. */
static bool place_descriptors(int *fds, int count)
{
	for (int i = 0; i < count; i++)
		if ((fds[i] = fcntl(fds[i], F_DUPFD, count)) < 0)
			return false;
	for (int i = 0; i < count; i++)
		if (dup2(fds[i], i) < 0)
			return false;
	closefrom(count);
	return true;
}

struct birth {
	const struct child_spec *spec;
	int messages_fd;
	char **environment;
};

static void become(const void *context, int *report_fd)
{
	const struct birth *birth = context;
	const struct child_spec *spec = birth->spec;
	int messages_fd = birth->messages_fd;
	int fds[3 + CHILD_MAX_FDS + 1], count = 0;
	sigset_t none;

	setpgid(0, 0);
	/* A shell starts its background jobs with SIGINT ignored. */
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	umask(077);
	environ = birth->environment;
	if (spec->prepare)
		spec->prepare();

	fds[count++] = open("/dev/null", O_RDONLY);
	fds[count++] = spec->stdout_path
			       ? open(spec->stdout_path, O_WRONLY | O_CREAT | O_TRUNC, 0600)
			       : messages_fd;
	if (fds[1] < 0)
		return;
	fds[count++] = messages_fd;
	for (size_t i = 0; i < MIN(spec->fd_count, CHILD_MAX_FDS); i++)
		fds[count++] = spec->fds[i];
	fds[count++] = *report_fd;
	if (!place_descriptors(fds, count))
		return;
	*report_fd = count - 1;
	fcntl(*report_fd, F_SETFD, FD_CLOEXEC);
	execvp(spec->argv[0], (char *const *)spec->argv);
}

struct child *child_start(struct session *session, const struct child_spec *spec, struct error *err)
{
	AUTO(child) *child = xcalloc(1, sizeof(*child));
	int64_t start_ns = clock_now_ns();

	child->session = session;
	child->messages_fd = memfd_create("messages", MFD_CLOEXEC);
	vec_push(&session->children, child);
	if (child->messages_fd < 0 ||
	    !fork_tied(&child->pid, spec->orphan_signal ?: SIGINT, become,
		       &(struct birth){ spec, child->messages_fd, session->user_environment })) {
		error_errno(err, "cannot run %s", spec->argv[0]);
		return NULL;
	}
	if (session_is_system_wide(session)) {
		session_label(session, child->pid, LABEL_PROFILER,
			      slice_basename(slice_of(spec->argv[0])));
		session_label_time(session, child->pid, LABEL_PROFILER_START, start_ns);
	}
	return TAKE(child);
}

static void mark_ended(struct child *child, int status)
{
	child->ended = true;
	child->status = status;
	/* In a long recording the pid comes round again, for a process that does count. */
	if (session_is_system_wide(child->session))
		session_label_time(child->session, child->pid, LABEL_PROFILER_END, clock_now_ns());
}

void child_free(struct child *child)
{
	if (!child)
		return;

	struct session *session = child->session;

	if (child->pid > 0 && !child->ended) {
		kill(-child->pid, SIGKILL);
		child_wait(child, KILL_PATIENCE_NS);
	}
	vec_for_each(&session->children, item)
		if (*item == child) {
			*item = session->children.items[--session->children.len];
			break;
		}
	auto_close(&child->messages_fd);
	free(child);
}

void child_signal(const struct child *child, int signal)
{
	if (!child->ended)
		kill(child->pid, signal);
}

bool child_wait(struct child *child, int64_t timeout_ns)
{
	int64_t deadline_ns = clock_now_ns() + timeout_ns;

	/* It polls, since taking SIGCHLD here would keep the loop from hearing of the others. */
	while (!child->ended) {
		int status;

		if (waitpid(child->pid, &status, WNOHANG) == child->pid)
			mark_ended(child, status);
		else if (clock_now_ns() < deadline_ns)
			usleep(500);
		else
			break;
	}
	return child->ended;
}

bool child_reap_all(struct session *session, pid_t pid, int *status)
{
	bool found = false;
	struct rusage usage;
	int how;

	for (pid_t ended; (ended = wait4(-1, &how, WNOHANG, &usage)) > 0;) {
		bool is_of_command = !pid_list_has(&session->bystanders, ended);

		if (ended == pid) {
			found = true;
			*status = how;
		}
		vec_for_each(&session->children, child)
			if ((*child)->pid == ended && !(*child)->ended) {
				mark_ended(*child, how);
				is_of_command = false;
			}
		if (is_of_command)
			session->reaped = cpu_times_add(session->reaped, cpu_times_of(&usage));
	}
	return found;
}

bool child_succeeded(const struct child *child)
{
	return child->ended && !child->status;
}

void child_messages(const struct child *child, struct buf *to)
{
	ssize_t got = pread(child->messages_fd, buf_reserve(to, MAX_MESSAGES), MAX_MESSAGES, 0);

	to->len += got > 0 ? (size_t)got : 0;
}

void child_describe_status(const struct child *child, struct buf *to)
{
	if (WIFSIGNALED(child->status))
		buf_printf(to, "was killed by SIG%s",
			   sigabbrev_np(WTERMSIG(child->status)) ?: "RT");
	else
		buf_printf(to, "exited with status %d", WEXITSTATUS(child->status));
}

void child_quote(struct slice messages, struct buf *to)
{
	struct slice rest = slice_head(slice_trim(messages), MAX_DESCRIPTION), line;
	const char *separator = ": ";

	while (slice_split(&rest, '\n', &line)) {
		line = slice_trim(line);
		if (!line.len)
			continue;
		buf_printf(to, "%s%.*s", separator, SLICE_ARGS(line));
		separator = " ";
	}
}

void child_describe_end(const struct child *child, struct buf *to)
{
	SCOPED(buf) messages = { 0 };

	child_describe_status(child, to);
	child_messages(child, &messages);
	child_quote(buf_slice(&messages), to);
}
