#include "collect/wait/proc_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/number.h"
#include "supervise/process.h"

#define READS_BEFORE_KEEPING 8

/* Descriptors are handed out from the lowest, so this leaves most of the usual 1,024 to others. */
#define HIGHEST_KEPT_FD 512

#define PF_EXITING 0x4 /* in the flags of /proc/PID/stat */

void proc_thread_fini(struct proc_thread *thread)
{
	if (thread->syscall_fd)
		close(thread->syscall_fd);
	if (thread->schedstat_fd)
		close(thread->schedstat_fd);
}

/* Returns the text without its newline, or an empty one and errno says why. */
static struct slice read_line(struct proc_thread *thread, const char *name, int *kept_fd,
			      char line[static 256])
{
	int fd = *kept_fd;

	if (!fd) {
		snprintf(line, 256, "/proc/%d/task/%d/%s", thread->pid, thread->tid, name);
		fd = open(line, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return SLICE("");
	}

	ssize_t got = pread(fd, line, 256, 0);
	int failure = errno;

	*kept_fd =
		got > 0 && ++thread->reads > READS_BEFORE_KEEPING && fd < HIGHEST_KEPT_FD ? fd : 0;
	if (!*kept_fd)
		close(fd);
	errno = got < 0 ? failure : ESRCH;
	return (struct slice){ line, got > 0 ? (size_t)got - 1 : 0 };
}

static bool take_number(struct slice *rest, uint64_t *value)
{
	struct slice field;

	return slice_split(rest, ' ', &field) &&
	       (slice_strip_prefix(&field, SLICE("0x")) ? number_parse_hex(field, value)
							: number_parse(field, value));
}

/* "running", "-1 SP IP" or "NUMBER ARGUMENT... SP IP". */
enum call_answer proc_thread_call(struct proc_thread *thread, struct blocked_call *call)
{
	char line[256];
	struct slice rest = read_line(thread, "syscall", &thread->syscall_fd, line), number;

	if (!rest.len)
		return errno == EACCES || errno == EPERM ? CALL_DENIED : CALL_GONE;
	*call = (struct blocked_call){ 0 };
	if (!slice_split(&rest, ' ', &number) || !number_parse_signed(number, &call->number))
		return CALL_RUNNABLE;
	for (size_t i = 0; call->number >= 0 && i < ARRAY_LEN(call->arguments); i++)
		take_number(&rest, &call->arguments[i]);
	return take_number(&rest, &call->sp) && take_number(&rest, &call->ip) && call->sp
		       ? CALL_BLOCKED
		       : CALL_GONE;
}

bool proc_thread_times(struct proc_thread *thread, struct scheduler_times *times)
{
	char line[256];
	struct slice rest = read_line(thread, "schedstat", &thread->schedstat_fd, line);

	return take_number(&rest, &times->running_ns) && take_number(&rest, &times->queued_ns) &&
	       take_number(&rest, &times->arrivals);
}

/* "TID (NAME) STATE PARENT GROUP SESSION TERMINAL FOREGROUND FLAGS ...", with anything in NAME. */
bool proc_thread_status(pid_t tid, struct thread_status *status)
{
	AUTO_FREE char *path = xasprintf("task/%d/stat", tid);
	SCOPED(buf) text = { 0 };
	struct slice fields[7] = { 0 };
	uint64_t flags;

	if (!process_read(tid, path, &text))
		return false;

	const char *open = slice_find(buf_slice(&text), '(');
	const char *close = slice_find_last(buf_slice(&text), ')');

	if (!open || !close)
		return false;

	struct slice rest = slice_trim(slice_between(close + 1, text.ptr + text.len));

	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		slice_split(&rest, ' ', &fields[i]);
	if (!number_parse(fields[6], &flags))
		return false;
	*status = (struct thread_status){ .state = fields[0].ptr[0],
					  .is_exiting = flags & PF_EXITING };
	snprintf(status->name, sizeof(status->name), "%.*s",
		 SLICE_ARGS(slice_between(open + 1, close)));
	pid_parse(fields[1], &status->parent);
	pid_parse(fields[2], &status->group);
	pid_parse(fields[3], &status->session);
	return true;
}
