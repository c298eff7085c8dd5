#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/number.h"

struct output *output_from_fd(int fd, const char *name)
{
	struct output *out = xcalloc(1, sizeof(*out));

	out->fd = fd;
	out->path = xstrdup(name);
	if (fd >= 0)
		file_widen_pipe(fd);
	return out;
}

/* A device, a pipe or a link such as /dev/stdout must be written to, not replaced. */
static bool is_replaceable(const char *path)
{
	struct stat info;

	return lstat(path, &info) || S_ISREG(info.st_mode);
}

struct output *output_open(const char *path, struct error *err)
{
	if (!path || !strcmp(path, "-"))
		return output_from_fd(STDOUT_FILENO, "stdout");

	AUTO_FREE char *draft = is_replaceable(path) ? xasprintf("%s.XXXXXX", path) : NULL;
	int fd = draft ? mkostemp(draft, O_CLOEXEC)
		       : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0) {
		error_errno(err, "cannot write %s", path);
		return NULL;
	}

	struct output *out = output_from_fd(fd, path);

	out->draft_path = TAKE(draft);
	return out;
}

void output_flush(struct output *out)
{
	if (out->fd < 0)
		return;
	if (!out->failure && !file_write_all(out->fd, buf_slice(&out->buf)))
		out->failure = errno;
	out->buf.len = 0;
}

/* A network file system may report a failed write only when a descriptor is closed. */
static bool close_succeeds(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return copy < 0 || !close(copy);
}

bool output_finish(struct output *out, struct error *err)
{
	output_flush(out);
	if (!out->failure && !close_succeeds(out->fd))
		out->failure = errno;
	if (!out->failure && out->draft_path && rename(out->draft_path, out->path))
		out->failure = errno;
	if (out->failure)
		return error_set(err, "cannot write %s: %s", out->path, strerror(out->failure));
	free(TAKE(out->draft_path));
	return true;
}

void output_free(struct output *out)
{
	if (!out)
		return;
	if (out->fd > STDERR_FILENO)
		close(out->fd);
	if (out->draft_path)
		unlink(out->draft_path);
	buf_fini(&out->buf);
	free(out->draft_path);
	free(out->path);
	free(out);
}

void output_add_number(struct output *out, uint64_t value)
{
	char text[NUMBER_MAX_LEN];

	output_add(out, slice_between(text, number_put(text, value)));
}

void output_printf(struct output *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(&out->buf, format, args);
	va_end(args);
	output_drain(out);
}

bool output_wants_colour(const struct output *out)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *term = getenv("TERM");

	return isatty(out->fd) && !(no_colour && *no_colour) && !(term && !strcmp(term, "dumb"));
}
