#include "cupti_inject/rawfile.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_NAMES_TRIED 10000
#define HARMLESS_BYTES (16 * MIB)
#define SPARED_BYTES (1024 * MIB)

struct file {
	int fd;
	char path[PATH_MAX];
	struct stat identity;
	size_t size;
};

static struct file current = { .fd = -1 }, next = { .fd = -1 };
static struct raw_header header;
static char folder[PATH_MAX];
static unsigned next_number;
static size_t rotate_bytes, earlier_bytes;

/* Above stdio's descriptors, which a program that has closed them may still write to. */
static bool open_file(struct file *file, int flags)
{
	int fd = open(file->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0600);

	file->fd = fd;
	if (fd >= 0 && fd <= STDERR_FILENO) {
		file->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(fd);
	}
	if (file->fd >= 0)
		flock(file->fd, LOCK_EX | LOCK_NB);
	return file->fd >= 0;
}

/* Programs close descriptors that are not theirs, and the number may then name a file of theirs. */
static bool has_own_fd(const struct file *file)
{
	struct stat now;

	return fstat(file->fd, &now) == 0 && now.st_dev == file->identity.st_dev &&
	       now.st_ino == file->identity.st_ino;
}

static void close_file(struct file *file)
{
	if (has_own_fd(file))
		close(file->fd);
	file->fd = -1;
}

/* Returns how much was written. If that is not all, errno says why. */
static size_t write_at(struct file *file, size_t offset, const void *bytes, size_t size)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };
	size_t done = 0;

	if (!has_own_fd(file) && !open_file(file, 0))
		return 0;
	getrlimit(RLIMIT_FSIZE, &limit);
	while (done < size) {
		ssize_t wrote;

		/* A write that starts at the limit raises SIGXFSZ, which kills. */
		if (offset + done >= limit.rlim_cur) {
			errno = EFBIG;
			break;
		}
		wrote = pwrite(file->fd, (const char *)bytes + done, size - done,
			       (off_t)(offset + done));
		if (wrote > 0)
			done += (size_t)wrote;
		else if (wrote == 0 || errno != EINTR)
			break;
	}
	return done;
}

static bool write_header(struct file *file)
{
	return write_at(file, 0, &header, sizeof(header)) == sizeof(header);
}

static void describe_process(void)
{
	int fd = open("/proc/self/comm", O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, header.comm, sizeof(header.comm));

	if (length > 0)
		header.comm[length - 1] = '\0';
	else
		prctl(PR_GET_NAME, header.comm);
	if (fd >= 0)
		close(fd);
	memcpy(header.magic, RAW_MAGIC, sizeof(header.magic));
	header.version = RAW_VERSION;
	header.size = sizeof(header);
	header.pid = (uint32_t)getpid();
	header.start_ns = now_ns();
	header.realtime_offset_ns = (int64_t)(clock_ns(CLOCK_REALTIME) - header.start_ns);
	gethostname(header.host, sizeof(header.host));
}

/* A name may be taken, since a pid comes again after exec() and in each container. */
static bool create_unused(struct file *file)
{
	for (unsigned tried = 0; tried < MAX_NAMES_TRIED; tried++) {
		char suffix[16] = "";

		if (next_number)
			snprintf(suffix, sizeof(suffix), "-%u", next_number);
		next_number++;
		if (snprintf(file->path, sizeof(file->path), "%s/%u%s" RAW_SUFFIX, folder,
			     header.pid, suffix) >= (int)sizeof(file->path)) {
			errno = ENAMETOOLONG;
			return false;
		}
		if (open_file(file, O_CREAT | O_EXCL)) {
			file->size = sizeof(header);
			return fstat(file->fd, &file->identity) == 0 && write_header(file);
		}
		if (errno != EEXIST)
			break;
	}
	return false;
}

bool rawfile_create(const char *directory)
{
	const char *rotate = getenv(RAW_ROTATE_VARIABLE);

	rotate_bytes = (rotate ? strtoull(rotate, NULL, 10) : 0) ?: RAW_ROTATE_DEFAULT;
	/* The program may change directory before the next file. */
	if (!realpath(directory, folder))
		snprintf(folder, sizeof(folder), "%s", directory);
	describe_process();
	if (create_unused(&current))
		return true;
	dprintf(STDERR_FILENO, "perfpipe: the GPU work of pid %u is not recorded: %s: %m\n",
		header.pid, current.path);
	rawfile_close();
	return false;
}

bool rawfile_prepare_next(void)
{
	if (current.size < rotate_bytes || header.write_errno)
		return false;
	if (create_unused(&next))
		return true;
	if (next.fd >= 0)
		unlink(next.path);
	close_file(&next);
	return false;
}

void rawfile_switch(void)
{
	earlier_bytes += current.size;
	close_file(&current);
	current = next;
	next.fd = -1;
	/* A failure since rawfile_prepare_next() is in the header of the file that it hit. */
	header.unwritten = 0;
}

/* Only @written bytes of @records reached the file. Counts the rest, and drops a cut record. */
static void account_for_rest(const char *records, size_t size, size_t written)
{
	for (size_t at = 0; at < size;) {
		const struct raw_pack *record = (const void *)(records + at);

		at += record->head.size;
		if (at <= written)
			current.size += record->head.size;
		else if (record->head.kind == RAW_PACK)
			header.unwritten += record->count;
	}
	/* If these fail too, the reader still sees a file that was never ended. */
	if (!written || ftruncate(current.fd, (off_t)current.size) == 0)
		write_header(&current);
}

/* A long job writes gigabytes an hour, and must not take the room that its checkpoints need. */
static bool outgrows_free_space(void)
{
	size_t total = earlier_bytes + current.size;
	struct statvfs disk;

	return total > HARMLESS_BYTES && has_own_fd(&current) && fstatvfs(current.fd, &disk) == 0 &&
	       disk.f_blocks &&
	       (total < SPARED_BYTES ? total : SPARED_BYTES) >
		       (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
}

void rawfile_append(const char *records, size_t size)
{
	size_t written = 0;

	if (!header.write_errno && outgrows_free_space())
		header.write_errno = ENOSPC;
	if (!header.write_errno) {
		written = write_at(&current, current.size, records, size);
		if (written == size) {
			current.size += size;
			return;
		}
		header.write_errno = errno ? (uint32_t)errno : EIO;
	}
	account_for_rest(records, size, written);
}

void rawfile_close(void)
{
	close_file(&current);
	close_file(&next);
}
