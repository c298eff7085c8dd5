#include "collect/runtime/switch_ring.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mem.h"

/* The threads in so many of a full ring's last records are those that went on switching. */
#define RECORDS_IN_DOUBT 16

/* What kernel_open_switch_log() asks for. */
struct switch_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time_ns;
	uint32_t cpu, reserved;
};

bool switch_ring_init(struct switch_ring *ring, int fd, size_t bytes)
{
	size_t page_bytes = (size_t)getpagesize();
	size_t mapped_bytes = page_bytes + MAX(page_bytes, bytes);
	void *page = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return false;
	*ring = (struct switch_ring){ .page = page, .mapped_bytes = mapped_bytes };
	return true;
}

void switch_ring_fini(struct switch_ring *ring)
{
	if (ring->page)
		munmap(TAKE(ring->page), ring->mapped_bytes);
}

void switch_ring_begin(struct switch_ring *ring)
{
	const struct perf_event_mmap_page *page = ring->page;

	if (!page)
		return;
	ring->batch_end = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	ring->is_full = ring->batch_end - page->data_tail + 3 * sizeof(struct switch_record) >
			page->data_size;
}

static struct switch_record take_record(struct perf_event_mmap_page *page)
{
	const char *data = (const char *)page + page->data_offset;
	struct switch_record record;
	size_t start = page->data_tail % page->data_size;
	size_t before_wrap = MIN(sizeof(record), page->data_size - start);

	memcpy(&record, data + start, before_wrap);
	memcpy((char *)&record + before_wrap, data, sizeof(record) - before_wrap);
	__atomic_store_n(&page->data_tail, page->data_tail + record.header.size, __ATOMIC_RELEASE);
	return record;
}

static enum switch_kind kind_of(const struct switch_ring *ring, uint16_t misc)
{
	if (ring->is_full && ring->batch_end - ring->page->data_tail <
				     RECORDS_IN_DOUBT * sizeof(struct switch_record))
		return SWITCH_TOO_MANY;
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return SWITCH_RAN;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_PREEMPTED : SWITCH_SLEPT;
}

bool switch_ring_next(struct switch_ring *ring, struct thread_switch *to)
{
	while (ring->page && ring->page->data_tail < ring->batch_end) {
		struct switch_record record = take_record(ring->page);

		if (record.header.type != PERF_RECORD_SWITCH)
			continue;
		*to = (struct thread_switch){ (int64_t)record.time_ns, (pid_t)record.tid,
					      (int)record.cpu, kind_of(ring, record.header.misc) };
		return true;
	}
	return false;
}
