#include "collect/kernel.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "base/file.h"
#include "base/number.h"

/* All rings together stay under this, however many CPUs there are. */
#define MAX_RING_BYTES ((uint64_t)128 << 20)

/* As many as there are GPUs, and so ranks, on most machines. */
#define SHARERS 8

/* perf_event_attr.build_id, which older headers lack, among the flags after read_format. */
#define ATTR_BUILD_ID (UINT64_C(1) << 34)

int kernel_open_event(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	attr->size = PERF_ATTR_SIZE_VER5;
	attr->exclude_hv = true;
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void ask_for_build_ids(struct perf_event_attr *attr)
{
	char *place =
		(char *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);
	uint64_t flags;

	memcpy(&flags, place, sizeof(flags));
	flags |= ATTR_BUILD_ID;
	memcpy(place, &flags, sizeof(flags));
}

bool kernel_allows(enum kernel_feature feature, pid_t pid)
{
	struct perf_event_attr attr = {
		.type = feature == KERNEL_CYCLES ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
		.config = feature == KERNEL_CYCLES ? PERF_COUNT_HW_CPU_CYCLES
						   : PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_SECOND,
		.disabled = true,
		.exclude_kernel = feature != KERNEL_KERNEL_SAMPLES,
	};

	if (feature == KERNEL_BUILD_ID_MMAP)
		ask_for_build_ids(&attr);

	int fd = kernel_open_event(&attr, pid,
				   pid == KERNEL_ALL_CPUS ? sched_getcpu() : KERNEL_ANY_CPU);

	return fd >= 0 && !close(fd);
}

void kernel_explain_refusal(pid_t pid, int failure, struct buf *to)
{
	int64_t paranoid = kernel_setting("perf_event_paranoid", 2);
	int needed = pid == KERNEL_ALL_CPUS ? 0 : 2;

	if (failure != EACCES && failure != EPERM && failure != ENOSYS)
		buf_printf(to, "perf_event_open: %s", strerror(failure));
	else if (failure == ENOSYS)
		buf_add(to, SLICE("this kernel or sandbox has no perf_event_open"));
	else if (failure == EACCES && paranoid > needed)
		buf_printf(to,
			   "perf_event_paranoid is %" PRId64 "; run as root, or lower it with "
			   "`sysctl kernel.perf_event_paranoid=%d`",
			   paranoid, needed);
	else if (pid > 0 && kernel_allows(KERNEL_USER_SAMPLES, 0))
		buf_add(to, SLICE("it is not yours to trace; run as its owner or as root"));
	else
		buf_add(to,
			SLICE("perf_event_open is not permitted, by seccomp or a security module; "
			      "start a container with --cap-add PERFMON"));
}

void kernel_explain_user_only(struct buf *to)
{
	buf_printf(to,
		   "you have no permission to sample the kernel: perf_event_paranoid is %" PRId64
		   "; run as root, or lower it with `sysctl kernel.perf_event_paranoid=1`",
		   kernel_setting("perf_event_paranoid", 2));
}

int64_t kernel_setting(const char *name, int64_t otherwise)
{
	AUTO_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
	SCOPED(buf) text = { 0 };
	int64_t value;

	return file_read(path, &text) && number_parse_signed(slice_trim(buf_slice(&text)), &value)
		       ? value
		       : otherwise;
}

/* The kernel lowers it by itself when its interrupts take long. */
uint64_t kernel_max_rate_hz(void)
{
	return (uint64_t)kernel_setting("perf_event_max_sample_rate", 100000);
}

unsigned kernel_ring_pages(unsigned wanted, bool is_shared)
{
	uint64_t cpus = (uint64_t)get_nprocs(), page = (uint64_t)getpagesize();
	uint64_t allowance = (uint64_t)kernel_setting("perf_event_mlock_kb", 516) << 10;
	uint64_t bytes = MAX_RING_BYTES / cpus;
	struct rlimit limit;

	/* The user's allowance for each CPU is spent first, and then this process's own limit. */
	if (geteuid() && !getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur < MAX_RING_BYTES)
		bytes = MIN(bytes,
			    allowance / (is_shared ? SHARERS : 1) + limit.rlim_cur / cpus - page);
	while (wanted > 1 && wanted * page > bytes)
		wanted /= 2;
	return wanted;
}
