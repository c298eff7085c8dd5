#include "collect/runtime/switch_family.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "collect/kernel.h"

/* Each is for 1,024 switches, unless together they would pass half the usual `ulimit -l`. */
#define RING_BYTES ((size_t)32 << 10)
#define MAX_BYTES ((size_t)4 << 20)

static void close_events(struct switch_family *family)
{
	vec_for_each(&family->fds, fd)
		close(*fd);
	vec_fini(&family->fds);
}

static void unmap_rings(struct switch_family *family)
{
	vec_for_each(&family->rings, ring)
		switch_ring_fini(ring);
	vec_fini(&family->rings);
}

void switch_family_init(struct switch_family *family, pid_t ancestor)
{
	int cpus = get_nprocs_conf();

	*family = (struct switch_family){ .exists = true };
	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = kernel_open_switch_log(ancestor, cpu);

		if (fd >= 0) {
			vec_push(&family->fds, fd);
		} else if (errno != ENODEV) { /* which is for a CPU that is offline */
			close_events(family);
			return;
		}
	}
}

void switch_family_fini(struct switch_family *family)
{
	close_events(family);
	unmap_rings(family);
	map_fini(&family->followed);
}

/* By now perf has locked what it needs. */
static void start_logging(struct switch_family *family)
{
	size_t bytes = RING_BYTES;

	while (bytes * family->fds.len > MAX_BYTES)
		bytes /= 2;
	vec_for_each(&family->fds, fd) {
		if (!switch_ring_init(vec_at(&family->rings, family->rings.len), *fd, bytes) ||
		    ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0)) {
			unmap_rings(family);
			break;
		}
	}
	close_events(family);
}

bool switch_family_follow(struct switch_family *family, struct switches *switches)
{
	if (family->fds.len)
		start_logging(family);
	if (!family->rings.len)
		return false;
	/* What piled up while no thread was followed has gaps. */
	switch_family_drain(family);
	*map_put(&family->followed, (uint64_t)switches->tid) = (uintptr_t)switches;
	return true;
}

void switch_family_unfollow(struct switch_family *family, const struct switches *switches)
{
	uint64_t *followed = map_get(&family->followed, (uint64_t)switches->tid);

	if (followed && *followed == (uintptr_t)switches)
		*followed = 0;
}

void switch_family_drain(struct switch_family *family)
{
	struct thread_switch next;

	vec_for_each(&family->rings, ring) {
		for (switch_ring_begin(ring); switch_ring_next(ring, &next);) {
			const uint64_t *followed = map_get(&family->followed, (uint64_t)next.tid);

			if (followed && *followed)
				switches_add((struct switches *)(uintptr_t)*followed, next);
		}
	}
}
