#include "supervise/ready.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

#define WORD SLICE("ready\n")

static bool clear_file(const char *path, struct error *err)
{
	struct stat file;

	if (lstat(path, &file) || S_ISFIFO(file.st_mode))
		return true;
	if (!S_ISREG(file.st_mode) || (size_t)file.st_size > WORD.len)
		return error_set(err, "--ready-file %s exists and holds something else", path);
	return !unlink(path) || error_errno(err, "cannot remove %s", path);
}

bool ready_prepare(const struct record_options *options, struct error *err)
{
	int fd = (int)MIN(options->ready_fd, INT32_MAX);

	if (fd && (fcntl(fd, F_GETFL) < 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY))
		return error_set(err, "--ready-fd %d is not open for writing", fd);
	if (fd > STDERR_FILENO)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return !options->ready_file || clear_file(options->ready_file, err);
}

bool ready_announce(const struct record_options *options, struct error *err)
{
	int fd = (int)options->ready_fd;

	if (fd && !file_write_all(fd, WORD))
		return error_errno(err, "cannot write to --ready-fd %d", fd);
	if (fd > STDERR_FILENO)
		close(fd);
	if (!options->ready_file)
		return true;

	/* Opened for reading too, a FIFO does not make perfrec wait for its reader. */
	AUTO_CLOSE int file =
		open(options->ready_file, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);

	return (file >= 0 && file_write_all(file, WORD)) ||
	       error_errno(err, "cannot write %s", options->ready_file);
}
