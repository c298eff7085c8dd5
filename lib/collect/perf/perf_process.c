#include "collect/perf/perf_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"

static struct child *start_child(struct session *session, const struct perf_spec *spec,
				 const int fds[2], struct error *err)
{
	struct cli_words argv = { 0 };

	vec_push(&argv, spec->perf);
	vec_push(&argv, "record");
	vec_push(&argv, "-o");
	vec_push(&argv, spec->path);
	if (!spec->lacks_control)
		vec_push(&argv, "--control=fd:3,4");
	for (const char *const *arg = spec->args; *arg; arg++)
		vec_push(&argv, *arg);
	vec_push(&argv, NULL);

	struct child *child =
		child_start(session,
			    &(struct child_spec){ .argv = argv.items,
						  .fds = fds,
						  .fd_count = spec->lacks_control ? 0 : 2,
						  .orphan_signal = spec->orphan_signal },
			    err);

	vec_fini(&argv);
	return child;
}

/* Keeps our ends in @perf and puts perf's in @theirs. */
static bool open_pipes(struct perf_process *perf, int theirs[2], struct error *err)
{
	int control[2], ack[2];

	if (pipe2(control, O_CLOEXEC))
		return error_errno(err, "cannot make a pipe to perf");
	theirs[0] = control[0];
	perf->control_fd = control[1];
	if (pipe2(ack, O_CLOEXEC))
		return error_errno(err, "cannot make a pipe from perf");
	perf->ack_fd = ack[0];
	theirs[1] = ack[1];
	fcntl(perf->control_fd, F_SETFL, O_NONBLOCK);
	fcntl(perf->ack_fd, F_SETFL, O_NONBLOCK);
	return true;
}

struct perf_process *perf_process_start(struct session *session, const struct perf_spec *spec,
					struct error *err)
{
	struct perf_process *perf = xmalloc(sizeof(*perf));
	int theirs[2] = { -1, -1 };

	*perf = (struct perf_process){ .path = xstrdup(spec->path),
				       .control_fd = -1,
				       .ack_fd = -1 };
	unlink(spec->path); /* or perf would keep what a failed start left, as PATH.old */
	if (spec->lacks_control || open_pipes(perf, theirs, err))
		perf->child = start_child(session, spec, theirs, err);
	auto_close(&theirs[0]);
	auto_close(&theirs[1]);
	if (!perf->child) {
		perf_process_free(perf);
		return NULL;
	}
	if (perf->ack_fd >= 0)
		session_watch(session, perf->ack_fd);
	/* perf reads commands only once its events are enabled. */
	perf_process_tell(perf, "ping");
	return perf;
}

void perf_process_free(struct perf_process *perf)
{
	if (!perf)
		return;
	if (perf->child)
		session_unwatch(perf->child->session, perf->ack_fd);
	child_free(perf->child);
	auto_close(&perf->control_fd);
	auto_close(&perf->ack_fd);
	free(perf->path);
	free(perf);
}

/* A perf that cannot answer writes its header, enables its events and then sleeps in poll(). */
static bool seems_to_record(const struct perf_process *perf)
{
	struct stat file;

	return !stat(perf->path, &file) && file.st_size && process_is_sleeping(perf->child->pid);
}

void perf_process_poll(struct perf_process *perf)
{
	char answers[256];
	ssize_t got;

	if (perf->ack_fd < 0) {
		perf->is_recording = perf->is_recording || seems_to_record(perf);
		return;
	}
	/* Each answer is "ack\n" and a NUL. */
	while ((got = read(perf->ack_fd, answers, sizeof(answers))) > 0)
		for (ssize_t i = 0; i < got; i++)
			if (answers[i] == '\n' && perf->unanswered) {
				perf->unanswered--;
				perf->is_recording = true;
			}
	if (!got)
		session_unwatch(perf->child->session, perf->ack_fd);
}

bool perf_process_is_ready(const struct perf_process *perf)
{
	return perf->is_recording && !perf->unanswered && !perf->child->ended;
}

void perf_process_tell(struct perf_process *perf, const char *command, ...)
{
	SCOPED(buf) line = { 0 };
	va_list args;

	va_start(args, command);
	buf_vprintf(&line, command, args);
	va_end(args);
	buf_add_byte(&line, '\n');
	/* If it is not there to be told, it never becomes ready, and its end is seen soon. */
	if (perf->control_fd >= 0 &&
	    (file_write_all(perf->control_fd, buf_slice(&line)) || errno == EPIPE))
		perf->unanswered++;
}

/* perf empties its ring buffers whenever it wakes, for whatever reason. */
void perf_process_flush(struct perf_process *perf)
{
	if (!perf->unanswered)
		perf_process_tell(perf, "ping");
}

void perf_process_stop(struct perf_process *perf)
{
	child_signal(perf->child, SIGINT);
}

bool perf_process_ended_well(const struct perf_process *perf)
{
	int status = perf->child->status;

	/* Having finished its file, perf dies of the signal that stopped it. */
	return perf->child->ended &&
	       (!status || (WIFSIGNALED(status) &&
			    (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM)));
}

void perf_process_complaints(const struct perf_process *perf, struct buf *to)
{
	SCOPED(buf) messages = { 0 };
	struct slice rest, line;

	child_messages(perf->child, &messages);
	for (rest = buf_slice(&messages); slice_split(&rest, '\n', &line);) {
		line = slice_trim(line);
		if (slice_starts_with(line, SLICE("Usage:")))
			break;
		if (!slice_starts_with(line, SLICE("Event ")) &&
		    !slice_starts_with(line, SLICE("[ perf record:")))
			buf_printf(to, "%.*s\n", SLICE_ARGS(line));
	}
}

/* Warnings may come before the error, and a page of advice after it. */
static struct slice main_complaint(struct slice complaints)
{
	const struct slice mark = SLICE("Error:");
	const char *error = slice_search(complaints, mark);
	struct slice line = SLICE("");

	if (error)
		complaints = slice_between(error + mark.len, slice_end(complaints));
	complaints = slice_trim(complaints);
	slice_split(&complaints, '\n', &line);
	return line;
}

void perf_process_describe_end(const struct perf_process *perf, struct buf *to)
{
	SCOPED(buf) complaints = { 0 };

	buf_add(to, SLICE("perf "));
	child_describe_status(perf->child, to);
	if (WIFEXITED(perf->child->status))
		perf_process_complaints(perf, &complaints);
	child_quote(main_complaint(buf_slice(&complaints)), to);
}
