#include "sampler_inject/sample_file.h"

#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statfs.h>

#include "guest/cpython.h"
#include "guest/system.h"
#include "guest/text.h"
#include "sampler_inject/process.h"

#define FIRST_BYTES ((size_t)16 << 10)
#define MAX_STEP_BYTES ((size_t)256 << 10)
#define MAX_NAME_TRIES 10000

/* The program may need the rest. And where a write needs new blocks, a full disk means SIGBUS. */
#define SPARED_DISK_BYTES (4 * MIB)

static bool has_room(int fd, size_t size, size_t step)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };
	struct statfs disk;

	/* A write beyond the limit raises SIGXFSZ, which kills. */
	syscall(SYS_getrlimit, RLIMIT_FSIZE, &limit);
	if (size + step > limit.rlim_cur) {
		errno = EFBIG;
		return false;
	}
	if (size && syscall(SYS_fstatfs, fd, &disk) == 0 && disk.f_blocks &&
	    disk.f_bavail * (uint64_t)disk.f_bsize < step + SPARED_DISK_BYTES) {
		errno = ENOSPC;
		return false;
	}
	return true;
}

/* Zeros are written so that the blocks exist: a full disk is then an error here, and no fault. */
static bool extend(int fd, size_t size, size_t step)
{
	static char zeros[FIRST_BYTES];

	if (!has_room(fd, size, step))
		return false;
	errno = ENOSPC;
	for (size_t at = size; at < size + step; at += sizeof(zeros))
		if (syscall(SYS_pwrite64, fd, zeros, sizeof(zeros), (off_t)at) != sizeof(zeros))
			return false;
	return true;
}

/* The first free number: a process has several files, and its pid may have been used before. */
static int create_unused(struct sample_file *file)
{
	int fd = -1;

	errno = EEXIST;
	for (unsigned tries = 0; fd < 0 && errno == EEXIST && tries < MAX_NAME_TRIES; tries++) {
		char name[64] = "";

		text_append_number(name, sizeof(name), (uint64_t)getpid());
		text_append(name, sizeof(name), "-");
		text_append_number(name, sizeof(name), tries);
		text_append(name, sizeof(name), SAMPLE_SUFFIX);
		process_path(name, file->path, sizeof(file->path));
		fd = system_open(file->path, O_RDWR | O_CREAT | O_EXCL);
	}
	return fd;
}

static uint32_t header_flags(void)
{
	uint32_t flags = process_is_sampled() ? 0 : HEADER_STOPPED;

	if (process_is_python())
		flags |= HEADER_PYTHON | (cpython_qualifies_names() ? 0 : HEADER_PLAIN_NAMES);
	if (settings.flags & SETTING_USER_ONLY)
		flags |= HEADER_USER_ONLY;
	return flags | (settings.flags & SETTING_PERF_RUNS ? HEADER_PERF_RUNS : 0);
}

bool sample_file_create(struct sample_file *file)
{
	struct sample_header *header = NULL;
	int fd = process_is_wanted() ? create_unused(file) : -1;

	if (fd < 0)
		return false;
	syscall(SYS_flock, fd, LOCK_EX | LOCK_NB);
	/* The program's umask is not to keep the file from its owner. */
	if (syscall(SYS_fchmod, fd, 0600) == 0 && extend(fd, 0, FIRST_BYTES))
		header = system_map(FIRST_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
	system_close(fd);
	if (!header)
		return false;
	system_advise(header, FIRST_BYTES, MADV_DONTFORK);
	*header = (struct sample_header){
		.magic = SAMPLE_MAGIC,
		.version = SAMPLE_VERSION,
		.size = sizeof(*header),
		.end = sizeof(*header),
		.pid = (uint32_t)getpid(),
		.flags = header_flags(),
		.tick_ns = tick_ns,
	};
	text_append(header->comm, sizeof(header->comm), program_invocation_short_name ?: "");
	file->header = header;
	file->size = FIRST_BYTES;
	return true;
}

void sample_file_close(struct sample_file *file)
{
	system_unmap(file->header, file->size);
	file->header = NULL;
}

static bool grow(struct sample_file *file)
{
	size_t step = file->size < MAX_STEP_BYTES ? file->size : MAX_STEP_BYTES;
	void *mapping = MAP_FAILED;
	int fd;

	if (!process_is_wanted())
		return false;
	fd = system_open(file->path, O_WRONLY | O_NOFOLLOW);
	if (fd >= 0 && extend(fd, file->size, step))
		mapping = (void *)syscall(SYS_mremap, file->header, file->size, file->size + step,
					  MREMAP_MAYMOVE);
	if (mapping == MAP_FAILED)
		file->header->write_errno = (uint32_t)errno;
	if (fd >= 0)
		system_close(fd);
	if (mapping == MAP_FAILED)
		return false;
	/* What has been written need not count as the program's memory. */
	system_advise(mapping, file->size - FIRST_BYTES, MADV_DONTNEED);
	file->header = mapping;
	file->size += step;
	return true;
}

void sample_file_add(struct sample_file *file, const struct sample_head *record)
{
	uint64_t end = file->header->end;

	file->has_stopped = file->has_stopped || (end + record->size > file->size && !grow(file));
	if (file->has_stopped)
		return;
	memcpy((char *)file->header + end, record, record->size);
	__atomic_store_n(&file->header->end, end + record->size, __ATOMIC_RELEASE);
}

bool sample_file_is_full(const struct sample_file *file)
{
	return file->header && file->header->end >= settings.rotate_bytes;
}
