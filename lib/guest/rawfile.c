#include "guest/rawfile.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_FILES_PER_PID 10000
#define HARMLESS_BYTES (16 * MIB)

static struct {
	int fd;
	char path[PATH_MAX];
	struct stat identity;
	size_t size;
	struct raw_header header;
} file;

/* Above stdio's descriptors, which a program that has closed them may still write to. */
static int open_file(int flags)
{
	int fd = open(file.path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
	int moved;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}

/* Programs close descriptors that are not theirs, and the number may then name a file of theirs. */
static bool fd_is_ours(void)
{
	struct stat now;

	return fstat(file.fd, &now) == 0 && now.st_dev == file.identity.st_dev &&
	       now.st_ino == file.identity.st_ino;
}

/* Returns how much was written. If that is not all, errno says why. */
static size_t write_at(size_t offset, const void *bytes, size_t size)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };
	size_t done = 0;

	if (!fd_is_ours() && (file.fd = open_file(0)) < 0)
		return 0;
	getrlimit(RLIMIT_FSIZE, &limit);
	while (done < size) {
		ssize_t wrote;

		/* A write that starts at the limit raises SIGXFSZ, which kills. */
		if (offset + done >= limit.rlim_cur) {
			errno = EFBIG;
			break;
		}
		wrote = pwrite(file.fd, (const char *)bytes + done, size - done,
			       (off_t)(offset + done));
		if (wrote > 0)
			done += (size_t)wrote;
		else if (wrote == 0 || errno != EINTR)
			break;
	}
	return done;
}

static bool write_header(void)
{
	return write_at(0, &file.header, sizeof(file.header)) == sizeof(file.header);
}

static void describe_process(struct raw_header *header)
{
	int fd = open("/proc/self/comm", O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, header->comm, sizeof(header->comm));

	if (length > 0)
		header->comm[length - 1] = '\0';
	else
		prctl(PR_GET_NAME, header->comm);
	if (fd >= 0)
		close(fd);
	memcpy(header->magic, RAW_MAGIC, sizeof(header->magic));
	header->version = RAW_VERSION;
	header->size = sizeof(*header);
	header->pid = (uint32_t)getpid();
	header->start_ns = now_ns();
	header->realtime_offset_ns = (int64_t)(clock_ns(CLOCK_REALTIME) - header->start_ns);
	gethostname(header->host, sizeof(header->host));
}

/* A pid comes again after exec(), and in each container. */
static bool create_unused(const char *directory, unsigned pid)
{
	for (unsigned taken = 0; taken < MAX_FILES_PER_PID; taken++) {
		char suffix[16] = "";

		if (taken)
			snprintf(suffix, sizeof(suffix), "-%u", taken);
		if (snprintf(file.path, sizeof(file.path), "%s/%u%s" RAW_SUFFIX, directory, pid,
			     suffix) >= (int)sizeof(file.path)) {
			errno = ENAMETOOLONG;
			return false;
		}
		file.fd = open_file(O_CREAT | O_EXCL);
		if (file.fd >= 0)
			return fstat(file.fd, &file.identity) == 0;
		if (errno != EEXIST)
			break;
	}
	return false;
}

bool rawfile_create(const char *directory)
{
	describe_process(&file.header);
	if (create_unused(directory, file.header.pid) && write_header()) {
		file.size = sizeof(file.header);
		return true;
	}
	dprintf(STDERR_FILENO, "perfpipe: the GPU work of pid %u is not recorded: %s: %m\n",
		file.header.pid, file.path);
	rawfile_close();
	return false;
}

/* Only @written bytes of @records reached the file. Counts the rest, and drops a cut record. */
static void account_for_rest(const char *records, size_t size, size_t written)
{
	for (size_t at = 0; at < size;) {
		const struct raw_head *head = (const void *)(records + at);

		at += head->size;
		if (at <= written)
			file.size += head->size;
		else
			file.header.unwritten += rawfile_counts(head->kind);
	}
	/* If these fail too, the reader still sees a file that was never ended. */
	if (!written || ftruncate(file.fd, (off_t)file.size) == 0)
		write_header();
}

/* A long job writes gigabytes an hour, and must not take the room that its checkpoints need. */
static bool outgrows_free_space(void)
{
	struct statvfs disk;

	return file.size > HARMLESS_BYTES && fd_is_ours() && fstatvfs(file.fd, &disk) == 0 &&
	       disk.f_blocks &&
	       file.size > (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
}

void rawfile_append(const char *records, size_t size)
{
	size_t written = 0;

	if (!file.header.write_errno && outgrows_free_space())
		file.header.write_errno = ENOSPC;
	if (!file.header.write_errno) {
		written = write_at(file.size, records, size);
		if (written == size) {
			file.size += size;
			return;
		}
		file.header.write_errno = errno ? (uint32_t)errno : EIO;
	}
	account_for_rest(records, size, written);
}

void rawfile_close(void)
{
	if (fd_is_ours())
		close(file.fd);
	file.fd = -1;
}
