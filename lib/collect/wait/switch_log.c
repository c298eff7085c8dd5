#include "collect/wait/switch_log.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/cursor.h"

#define MOST_RING_BYTES ((size_t)512 << 10)
#define MOST_BYTES_IN_ALL ((size_t)16 << 20)
#define LEAST_RING_BYTES ((size_t)16 << 10)

/* Half a million switches a second on one CPU, at two records each. */
#define MOST_BYTES_PER_MS 24000

/* A ring with less room than this may have refused a record. */
#define FULL_MARGIN_BYTES 512

/* Of a longer record, which is a mapping with its path, only the end is needed. */
#define MAX_RECORD_BYTES 64

/* What ends each record, and starts a sample. */
struct record_id {
	uint32_t pid, tid;
	uint64_t time_ns;
};

struct ring {
	int cpu, fd;
	struct perf_event_mmap_page *page;
	const char *data;
	uint64_t head, tail;

	/* Of the record at the tail. */
	struct perf_event_header header;
	struct record_id id;
	bool was_full;
};

struct switch_log {
	VEC(struct ring) rings;
	size_t ring_bytes;
	VEC(int) fds;	       /* other than the rings' own */
	VEC(int) register_fds; /* likewise */
	bool has_registers;

	VEC(struct ring *) unread; /* the rings with more of this batch */
	int64_t until_ns;
	int64_t lost_from_ns; /* or 0 */
	char record[MAX_RECORD_BYTES];
};

struct switch_log *switch_log_new(void)
{
	struct switch_log *log = xcalloc(1, sizeof(*log));

	log->has_registers = true;
	return log;
}

static void unmap_rings(struct switch_log *log)
{
	vec_for_each(&log->rings, ring)
		if (ring->page)
			munmap(TAKE(ring->page), (size_t)getpagesize() + log->ring_bytes);
}

void switch_log_free(struct switch_log *log)
{
	if (!log)
		return;
	unmap_rings(log);
	vec_for_each(&log->rings, ring)
		close(ring->fd);
	vec_for_each(&log->fds, fd)
		close(*fd);
	vec_for_each(&log->register_fds, fd)
		close(*fd);
	vec_fini(&log->rings);
	vec_fini(&log->fds);
	vec_fini(&log->register_fds);
	vec_fini(&log->unread);
	free(log);
}

static int open_event(struct perf_event_attr attr, pid_t tid, int cpu)
{
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.sample_id_all = attr.inherit = attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	/* Nobody sleeps on a ring, so the kernel should try to wake a reader as seldom as it can.
	 */
	attr.watermark = true;
	attr.wakeup_watermark = UINT32_MAX;
	return (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_switches(pid_t tid, int cpu)
{
	return open_event((struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY,
						    .exclude_kernel = true,
						    .context_switch = true,
						    .task = true,
						    .comm = true,
						    .comm_exec = true,
						    .mmap = true },
			  tid, cpu);
}

static int open_registers(pid_t tid, int cpu)
{
	return open_event((struct perf_event_attr){ .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
						    .sample_period = 1,
						    .sample_type = PERF_SAMPLE_REGS_USER,
						    .sample_regs_user = USER_REGISTERS_MASK },
			  tid, cpu);
}

static bool map_rings(struct switch_log *log)
{
	size_t page_bytes = (size_t)getpagesize();

	vec_for_each(&log->rings, ring) {
		void *page = mmap(NULL, page_bytes + log->ring_bytes, PROT_READ | PROT_WRITE,
				  MAP_SHARED, ring->fd, 0);

		if (page == MAP_FAILED) {
			unmap_rings(log);
			return false;
		}
		ring->page = page;
		ring->data = (const char *)page + page_bytes;
	}
	return true;
}

/* The rings are as large as what perf has left of the user's locked memory allows. */
static bool open_rings(struct switch_log *log, pid_t tid)
{
	for (int cpu = 0, cpus = get_nprocs_conf(); cpu < cpus; cpu++) {
		int fd = open_switches(tid, cpu);

		if (fd >= 0)
			vec_push(&log->rings, (struct ring){ .cpu = cpu, .fd = fd });
		else if (errno != ENODEV) /* which is for a CPU that is offline */
			goto fail;
	}
	for (log->ring_bytes = MOST_RING_BYTES; log->ring_bytes >= LEAST_RING_BYTES;
	     log->ring_bytes /= 2)
		if (log->ring_bytes * log->rings.len <= MOST_BYTES_IN_ALL && map_rings(log))
			return true;
	errno = ENOMEM;
fail:
	vec_for_each(&log->rings, ring)
		close(ring->fd);
	log->rings.len = 0;
	return false;
}

static bool share_rings(struct switch_log *log, pid_t tid)
{
	vec_for_each(&log->rings, ring) {
		int fd = open_switches(tid, ring->cpu);

		if (fd < 0)
			return false;
		vec_push(&log->fds, fd);
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return false;
	}
	return true;
}

bool switch_log_follow(struct switch_log *log, pid_t tid)
{
	if (log->rings.len ? !share_rings(log, tid) : !open_rings(log, tid))
		return false;
	vec_for_each(&log->rings, ring) {
		int fd = open_registers(tid, ring->cpu);

		if (fd < 0)
			break;
		vec_push(&log->register_fds, fd);
		ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd);
	}
	return true;
}

void switch_log_want_registers(struct switch_log *log, bool wanted)
{
	if (wanted == log->has_registers)
		return;
	log->has_registers = wanted;
	vec_for_each(&log->register_fds, fd)
		ioctl(*fd, wanted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int64_t switch_log_patience_ns(const struct switch_log *log)
{
	return (int64_t)log->ring_bytes * NS_PER_MS / MOST_BYTES_PER_MS;
}

/* Records are multiples of eight bytes long, so a word never wraps around the ring's end. */
static inline void copy_words(const struct switch_log *log, const struct ring *ring, size_t offset,
			      void *to, size_t size)
{
	for (size_t done = 0; done < size; done += sizeof(uint64_t))
		memcpy((char *)to + done,
		       ring->data + ((ring->tail + offset + done) & (log->ring_bytes - 1)),
		       sizeof(uint64_t));
}

/*
 * Reads whose the ring's next record is, and says whether it belongs to the batch. One from after
 * the batch's start is left, since what led to it may be in a ring that was read before.
 */
static bool peek(struct switch_log *log, struct ring *ring)
{
	if (ring->tail == ring->head) {
		if (ring->was_full && !log->lost_from_ns)
			log->lost_from_ns = (int64_t)ring->id.time_ns;
		return false;
	}
	copy_words(log, ring, 0, &ring->header, sizeof(ring->header));
	copy_words(log, ring,
		   ring->header.type == PERF_RECORD_SAMPLE ? sizeof(ring->header)
							   : ring->header.size - sizeof(ring->id),
		   &ring->id, sizeof(ring->id));
	return (int64_t)ring->id.time_ns <= log->until_ns || ring->was_full;
}

static void release(struct ring *ring)
{
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

void switch_log_begin(struct switch_log *log, int64_t now_ns)
{
	log->until_ns = now_ns;
	log->unread.len = 0;
	vec_for_each(&log->rings, ring) {
		ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		ring->was_full = ring->head - ring->tail + FULL_MARGIN_BYTES > log->ring_bytes;
		if (peek(log, ring))
			vec_push(&log->unread, ring);
	}
}

static struct cursor read_body(struct switch_log *log, const struct ring *ring)
{
	size_t size = MIN(ring->header.size - sizeof(ring->header), sizeof(log->record));

	copy_words(log, ring, sizeof(ring->header), log->record, size);
	return cursor_over((struct slice){ log->record, size });
}

static bool decode_registers(struct cursor body, struct change *change)
{
	cursor_u64(&body);
	cursor_u64(&body);
	if (cursor_u64(&body) != PERF_SAMPLE_REGS_ABI_64)
		return false;
	change->kind = CHANGE_REGISTERS;

	struct slice registers = cursor_bytes(&body, sizeof(change->registers));

	if (cursor_ok(&body))
		memcpy(&change->registers, registers.ptr, registers.len);
	return cursor_ok(&body);
}

static void decode_task(struct cursor body, enum change_kind kind, struct change *change)
{
	change->kind = kind;
	change->pid = (pid_t)cursor_u32(&body);
	cursor_u32(&body);
	change->tid = (pid_t)cursor_u32(&body);
	change->parent_tid = (pid_t)cursor_u32(&body);
}

static void decode_name(struct cursor body, uint16_t misc, struct change *change)
{
	change->kind = misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXECUTED : CHANGE_RENAMED;
	change->pid = (pid_t)cursor_u32(&body);
	change->tid = (pid_t)cursor_u32(&body);
	change->name = cursor_string(&body);
}

static bool decode(struct switch_log *log, const struct ring *ring, struct change *change)
{
	uint16_t misc = ring->header.misc;

	change->pid = (pid_t)ring->id.pid;
	change->tid = (pid_t)ring->id.tid;
	change->time_ns = (int64_t)ring->id.time_ns;
	switch (ring->header.type) {
	case PERF_RECORD_SWITCH:
		change->kind = !(misc & PERF_RECORD_MISC_SWITCH_OUT)	    ? CHANGE_RAN
			       : misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? CHANGE_PREEMPTED
									    : CHANGE_BLOCKED;
		return true;
	case PERF_RECORD_SAMPLE:
		return decode_registers(read_body(log, ring), change);
	case PERF_RECORD_FORK:
		decode_task(read_body(log, ring), CHANGE_BORN, change);
		return true;
	case PERF_RECORD_EXIT:
		decode_task(read_body(log, ring), CHANGE_ENDED, change);
		return true;
	case PERF_RECORD_COMM:
		decode_name(read_body(log, ring), misc, change);
		return true;
	case PERF_RECORD_MMAP:
		change->kind = CHANGE_MAPPED;
		return true;
	default:
		return false;
	}
}

/* After one ring has filled, the others tell only half of each thread's story. */
static void discard_all(struct switch_log *log, struct change *change)
{
	*change = (struct change){ .kind = CHANGE_LOST, .time_ns = log->lost_from_ns };
	log->lost_from_ns = 0;
	log->unread.len = 0;
	vec_for_each(&log->rings, ring) {
		ring->tail = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		release(ring);
	}
}

bool switch_log_next(struct switch_log *log, struct change *change)
{
	while (log->unread.len && !log->lost_from_ns) {
		struct ring **oldest = log->unread.items;

		vec_for_each(&log->unread, other)
			if ((*other)->id.time_ns < (*oldest)->id.time_ns)
				oldest = other;

		struct ring *ring = *oldest;
		/* A thread that has been reaped, or is outside our pid namespace, has no id. */
		bool is_wanted = decode(log, ring, change) && change->tid > 0 && change->pid > 0;

		ring->tail += ring->header.size;
		if (!peek(log, ring)) {
			release(ring);
			*oldest = log->unread.items[--log->unread.len];
		}
		if (is_wanted)
			return true;
	}
	if (!log->lost_from_ns)
		return false;
	discard_all(log, change);
	return true;
}
