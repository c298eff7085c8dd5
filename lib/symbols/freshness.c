/* freshness.c - whether a file is still the one that was mapped, where no build id can tell. */
#include <linux/fs.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbols/private.h"

#define COMM_SIZE 16
#define CLOCK_SLACK_NS (NS_PER_SECOND / 50)
#define CLOCK_DRIFT_RATIO 1000 /* NTP bends the time of day by at most half of this */

/* The last field of the first record in an event's buffer, or 0 if there is none. */
static int64_t first_record_time_ns(const struct perf_event_mmap_page *buffer, size_t page_size)
{
	const char *record = (const char *)buffer + page_size;
	const struct perf_event_header *header = (const void *)record;
	int64_t time_ns = 0;

	if (buffer->data_head)
		memcpy(&time_ns, record + header->size - sizeof(time_ns), sizeof(time_ns));
	return time_ns;
}

/* No call reads perf's own clock, so this has the kernel record a renaming. 0 if it may not. */
static int64_t recording_clock_now_ns(const struct binary_search *search)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = true,
		.comm = true,
		.sample_id_all = true,
		.use_clockid = search->has_clock_id,
		.clockid = search->clock_id,
	};
	size_t page_size = (size_t)getpagesize();
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	void *buffer = mmap(NULL, 2 * page_size, PROT_READ, MAP_SHARED, fd, 0);
	char name[COMM_SIZE] = "";

	if (buffer == MAP_FAILED)
		return 0;
	prctl(PR_GET_NAME, name);
	prctl(PR_SET_NAME, name);

	int64_t now_ns = first_record_time_ns(buffer, page_size);

	munmap(buffer, 2 * page_size);
	return now_ns;
}

/*
 * A reboot or a suspend since the recording makes the mapping seem more recent than it was, so it
 * can hide a change but not feign one.
 */
static bool is_after_mapping(const struct binary *binary, int64_t unix_ns)
{
	if (binary->mapped_ns <= 0 ||
	    unix_ns < clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME))
		return false;

	int64_t age_ns = recording_clock_now_ns(&binary->set->search) - binary->mapped_ns;
	int64_t slack_ns = CLOCK_SLACK_NS + age_ns / CLOCK_DRIFT_RATIO;

	return age_ns > 0 && unix_ns > clock_read_ns(CLOCK_REALTIME) - age_ns + slack_ns;
}

/*
 * A linker unlinks its output and writes a new file, which often gets the old inode number with a
 * new generation. `cp` keeps both and changes the time. Overlay filesystems put their own bits in
 * the top of the number.
 */
bool is_mapped_file(const struct binary *binary, int fd)
{
	int64_t end_ns = binary->set->search.recording_end_ns;
	unsigned long generation = 0;
	struct stat status;

	if (fstat(fd, &status) ||
	    (binary->inode && (uint32_t)binary->inode != (uint32_t)status.st_ino))
		return false;
	if (binary->generation && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	    (uint32_t)binary->generation != (uint32_t)generation)
		return false;
	if (end_ns && file_time_ns(status.st_mtim) > end_ns)
		return false;
	return !is_after_mapping(binary, file_time_ns(status.st_mtim));
}

static bool has_successor(const struct binary *binary, struct slice listed_id)
{
	const struct binary_search *search = &binary->set->search;
	struct build_id id = build_id_from_bytes(listed_id);
	AUTO_CLOSE int fd = search_open(binary->path);
	struct stat status;

	if (fstat(fd, &status) || file_time_ns(status.st_mtim) <= search->recording_start_ns ||
	    file_time_ns(status.st_mtim) > search->recording_end_ns)
		return false;

	AUTO(elf_file) *file = elf_file_from_fd(fd);

	return file && build_id_matches(&file->build_id, &id) && !is_mapped_file(binary, fd);
}

bool binary_check_replaced(struct binary *binary, struct slice listed_id)
{
	const struct binary_search *search = &binary->set->search;
	AUTO_FREE char *mark =
		search->saved_dir ? saved_path(search->saved_dir, binary, REPLACED_SUFFIX) : NULL;
	bool can_tell = search->recording_start_ns && !search->is_foreign && !search->symfs;

	if ((mark && !access(mark, F_OK)) || (can_tell && has_successor(binary, listed_id))) {
		binary->is_replaced = true;
		binary_blame(binary,
			     "it was replaced while perf ran, and perf kept the build id of "
			     "the new file; record with --buildid-mmap");
	}
	return binary->is_replaced;
}
