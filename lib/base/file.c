#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/number.h"

/* Whether to try again. An inherited descriptor may have been left non-blocking. */
static bool can_retry(int fd, short event)
{
	if (errno == EAGAIN)
		return poll(&(struct pollfd){ .fd = fd, .events = event }, 1, -1) >= 0 ||
		       errno == EINTR;
	return errno == EINTR;
}

ssize_t file_read_some(int fd, char *to, size_t room)
{
	ssize_t got;

	do
		got = read(fd, to, room);
	while (got < 0 && can_retry(fd, POLLIN));
	return got;
}

bool file_read(const char *path, struct buf *to)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const size_t step = 64 << 10;
	ssize_t got;

	if (fd < 0)
		return false;
	while ((got = file_read_some(fd, buf_reserve(to, step), step)) > 0)
		to->len += (size_t)got;
	return got == 0;
}

bool file_write_all(int fd, struct slice bytes)
{
	while (bytes.len) {
		ssize_t done = write(fd, bytes.ptr, bytes.len);

		if (done >= 0)
			bytes = slice_skip(bytes, (size_t)done);
		else if (!can_retry(fd, POLLOUT))
			return false;
	}
	return true;
}

void file_widen_pipe(int fd)
{
	fcntl(fd, F_SETPIPE_SZ, 1 << 20);
}

bool file_is_directory(const char *path)
{
	struct stat info;

	return !stat(path, &info) && S_ISDIR(info.st_mode);
}

int64_t file_time_ns(struct timespec time)
{
	return MIN(MAX(time.tv_sec, 0), INT64_MAX / NS_PER_SECOND - 1) * NS_PER_SECOND +
	       time.tv_nsec;
}

const char *file_temporary_directory(void)
{
	const char *chosen = getenv("TMPDIR");

	return chosen && *chosen ? chosen : "/tmp";
}

char *file_make_scratch(struct error *err)
{
	const char *parent = file_temporary_directory();
	AUTO_FREE char *path = xasprintf("%s/perfpipe.XXXXXX", parent);

	if (mkdtemp(path))
		return TAKE(path);
	error_errno(err, "cannot make a directory in %s", parent);
	return NULL;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *where)
{
	(void)info, (void)type, (void)where;
	return remove(path);
}

bool file_remove_tree(const char *path)
{
	return !nftw(path, remove_entry, 32, FTW_DEPTH | FTW_PHYS);
}
