#include "record/switches.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>

#include "base/bisect.h"
#include "base/clock.h"
#include "base/file.h"
#include "record/kernel.h"

/* Room for 340 switches, or 17,000 runs a second if it is read every 10 ms. */
#define RING_BYTES 8192

/* What kernel_open_switch_log() asks for. */
struct switch_record {
	struct perf_event_header header;
	uint64_t time_ns;
	uint32_t cpu, reserved;
};

static size_t mapped_bytes(void)
{
	size_t page = (size_t)getpagesize();

	return page + MAX(page, RING_BYTES);
}

bool switches_init(struct switches *switches, pid_t tid)
{
	AUTO_CLOSE int fd = kernel_open_switch_log(tid);
	void *ring = fd < 0 ? MAP_FAILED
			    : mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return false;
	*switches = (struct switches){ .tid = tid, .ring = ring };
	/* A thread that keeps its CPU gives no record. The mapping keeps the event open. */
	vec_push(switches, (struct thread_switch){
				   .cpu = -1,
				   .kind = kernel_has_run(fd) ? SWITCH_RAN : SWITCH_SLEPT,
			   });
	return true;
}

void switches_fini(struct switches *switches)
{
	munmap(switches->ring, mapped_bytes());
	vec_fini(switches);
}

static struct switch_record record_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	const char *data = (const char *)ring + ring->data_offset;
	struct switch_record record;
	size_t start = position % ring->data_size;
	size_t before_wrap = MIN(sizeof(record), ring->data_size - start);

	memcpy(&record, data + start, before_wrap);
	memcpy((char *)&record + before_wrap, data, sizeof(record) - before_wrap);
	return record;
}

static enum switch_kind kind_of(const struct perf_event_header *header)
{
	if (!(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return SWITCH_RAN;
	return header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_PREEMPTED : SWITCH_SLEPT;
}

static void drain(struct switches *switches)
{
	struct perf_event_mmap_page *ring = switches->ring;
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	bool was_full = head - ring->data_tail + 2 * sizeof(struct switch_record) > ring->data_size;

	for (uint64_t position = ring->data_tail; position < head;) {
		struct switch_record record = record_at(ring, position);

		if (record.header.type == PERF_RECORD_SWITCH)
			vec_push(switches,
				 (struct thread_switch){ (int64_t)record.time_ns, (int)record.cpu,
							 kind_of(&record.header) });
		position += record.header.size;
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
	if (was_full)
		switches->items[switches->len - 1].kind = SWITCH_RAN;
}

void switches_update(struct switches *switches, int64_t oldest_ns)
{
	drain(switches);

	const struct thread_switch *first = switches_at(switches, oldest_ns);

	switches->len -= (size_t)(first - switches->items);
	memmove(switches->items, first, switches->len * sizeof(*first));
}

const struct thread_switch *switches_at(const struct switches *switches, int64_t time_ns)
{
	size_t after = vec_bisect(switches, item, item->time_ns <= time_ns);

	return &switches->items[after ? after - 1 : 0];
}

const struct thread_switch *switches_next(const struct switches *switches,
					  const struct thread_switch *last, int64_t time_ns)
{
	const struct thread_switch *next = last + 1;

	return next < switches->items + switches->len && next->time_ns <= time_ns ? next : NULL;
}
