#include "collect/cpu_time/task_log.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "base/cursor.h"
#include "base/mem.h"
#include "collect/kernel.h"

/* For some hundreds of threads, each of which takes 24 to 120 bytes. */
#define RING_PAGES 4

/* Longer than any record that is asked for. */
#define MAX_RECORD_BYTES 128

struct task_log {
	int epoll_fd;
	VEC(int) anchors;
	VEC(struct perf_event_mmap_page *) rings;
	size_t current; /* the ring that is being emptied */
	char record[MAX_RECORD_BYTES];
};

struct task_log *task_log_new(void)
{
	struct task_log *log = xcalloc(1, sizeof(*log));

	log->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return log;
}

void task_log_free(struct task_log *log)
{
	if (!log)
		return;
	vec_for_each(&log->rings, ring)
		munmap(*ring, (*ring)->data_offset + (*ring)->data_size);
	vec_for_each(&log->anchors, fd)
		auto_close(fd);
	vec_fini(&log->anchors);
	vec_fini(&log->rings);
	auto_close(&log->epoll_fd);
	free(log);
}

/* The mapping keeps the event open. */
static void add_ring(struct task_log *log, struct perf_event_attr attr, pid_t tid, int cpu)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.inherit = true;
	attr.exclude_kernel = true; /* anyone may, and the clock counts kernel time regardless */

	AUTO_CLOSE int fd = kernel_open_event(&attr, tid, cpu);
	void *ring = mmap(NULL, (1 + RING_PAGES) * (size_t)getpagesize(), PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return;
	vec_push(&log->rings, ring);
	/* Edge-triggered, as an event whose threads have all ended is readable for ever. */
	epoll_ctl(log->epoll_fd, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
}

/*
 * An inherited event can have a ring only if it is for one CPU. A thread that exits writes its part
 * of the total to every CPU's ring from where it is, so those rings must have no other writer.
 */
void task_log_follow(struct task_log *log, pid_t tid)
{
	const struct perf_event_attr totals = { .config = PERF_COUNT_SW_TASK_CLOCK,
						.inherit_stat = true };
	const struct perf_event_attr names = { .config = PERF_COUNT_SW_DUMMY,
					       .sample_type = PERF_SAMPLE_TIME,
					       .sample_id_all = true,
					       .comm = true,
					       .task = true };
	struct perf_event_attr anchor = { .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_DUMMY,
					  .exclude_kernel = true };

	/*
	 * Between tasks that have all the same events, the kernel swaps them to save time. A child
	 * that exits with the originals logs no total. One event that is not inherited keeps them
	 * in place.
	 */
	vec_push(&log->anchors, kernel_open_event(&anchor, tid, KERNEL_ANY_CPU));
	for (int cpu = 0, cpus = get_nprocs_conf(); cpu < cpus; cpu++) {
		add_ring(log, totals, tid, cpu);
		add_ring(log, names, tid, cpu);
	}
}

int task_log_fd(const struct task_log *log)
{
	return log->epoll_fd;
}

static void copy_from_ring(const struct perf_event_mmap_page *ring, void *to, size_t size)
{
	const char *data = (const char *)ring + ring->data_offset;
	size_t start = ring->data_tail % ring->data_size;
	size_t before_wrap = MIN(size, ring->data_size - start);

	memcpy(to, data + start, before_wrap);
	memcpy((char *)to + before_wrap, data, size - before_wrap);
}

static bool decode(struct perf_event_header header, struct slice body, struct task_event *event)
{
	struct cursor cur = cursor_over(body);

	*event = (struct task_event){ .pid = (pid_t)cursor_u32(&cur) };

	pid_t second = (pid_t)cursor_u32(&cur);

	switch (header.type) {
	case PERF_RECORD_FORK:
		event->kind = TASK_FORKED;
		event->parent = second;
		return event->parent != event->pid; /* or it is a thread */
	case PERF_RECORD_COMM:
		event->kind = TASK_NAMED;
		event->comm = cursor_string(&cur);
		memcpy(&event->time_ns, slice_end(body) - sizeof(int64_t), sizeof(int64_t));
		return second == event->pid;
	case PERF_RECORD_READ:
		event->kind = TASK_THREAD_ENDED;
		event->cpu_ns = (int64_t)cursor_u64(&cur);
		return true;
	default:
		return false;
	}
}

bool task_log_next(struct task_log *log, struct task_event *event)
{
	while (log->current < log->rings.len) {
		struct perf_event_mmap_page *ring = log->rings.items[log->current];
		struct perf_event_header header;

		if (ring->data_tail >= __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE)) {
			log->current++;
			continue;
		}
		copy_from_ring(ring, &header, sizeof(header));

		struct slice record = { log->record, MIN(header.size, sizeof(log->record)) };

		copy_from_ring(ring, log->record, record.len);
		__atomic_store_n(&ring->data_tail, ring->data_tail + header.size, __ATOMIC_RELEASE);
		if (decode(header, slice_skip(record, sizeof(header)), event))
			return true;
	}
	log->current = 0;
	for (struct epoll_event ready; epoll_wait(log->epoll_fd, &ready, 1, 0) > 0;)
		;
	return false;
}
