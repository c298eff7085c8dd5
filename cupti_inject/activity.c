/*
 * CUPTI fills buffers that it is lent, and gives each back when all of its work has run.
 *
 * Changing buffers costs the launching thread some 30 us, so a busy thread needs large ones. But
 * each flush makes every thread start another, and those stay out until their work has run, which
 * behind slow kernels is minutes. So a thread's first buffer after a flush is a small one.
 *
 * The buffers are a fixed pool. When that is used up, more come from the heap: a CUPTI before 12.9
 * can crash if it is refused one.
 */
#include "cupti_inject/activity.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cupti_inject/journal.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/sharing.h"
#include "cupti_inject/work.h"

#define SMALL_BYTES ((size_t)8 << 10)
#define LARGE_BYTES ((size_t)256 << 10)
#define SMALL_COUNT 1536
#define LARGE_COUNT 80
#define BUFFER_COUNT (SMALL_COUNT + LARGE_COUNT)
#define RETRY_US 1000

/* A burst is written as it comes, so that it need not fit the journal. */
#define EARLY_WRITE_BYTES (MIB / 2)

struct buffer {
	atomic_bool is_lent;
	/* Of the records at its start: how many have been seen finished, and how many recorded. */
	uint32_t seen, taken;
};

static _Alignas(64) uint8_t small[SMALL_COUNT][SMALL_BYTES];
static _Alignas(64) uint8_t large[LARGE_COUNT][LARGE_BYTES];
static struct buffer buffers[BUFFER_COUNT]; /* the small ones, then the large */
static atomic_uint flush_count = 1;
static atomic_bool traces_migrations;

/* Held while a buffer is read, so that no record is taken twice. */
static pthread_mutex_t buffer_lock = PTHREAD_MUTEX_INITIALIZER;

/* Taken before that one. Another profiler may flush from within its callbacks. */
static pthread_mutex_t flush_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static uint8_t *buffer_bytes(const struct buffer *buffer)
{
	ptrdiff_t index = buffer - buffers;

	return index < SMALL_COUNT ? small[index] : large[index - SMALL_COUNT];
}

static size_t buffer_size(const struct buffer *buffer)
{
	return buffer - buffers < SMALL_COUNT ? SMALL_BYTES : LARGE_BYTES;
}

/* The buffer that starts at @bytes, or NULL if it is not from the pool. */
static struct buffer *buffer_at(const uint8_t *bytes)
{
	size_t small_index = ((uintptr_t)bytes - (uintptr_t)small) / SMALL_BYTES;
	size_t large_index = ((uintptr_t)bytes - (uintptr_t)large) / LARGE_BYTES;

	if (small_index < SMALL_COUNT)
		return &buffers[small_index];
	return large_index < LARGE_COUNT ? &buffers[SMALL_COUNT + large_index] : NULL;
}

/* Always the first that is free, so that no more pages are touched than are needed at once. */
static struct buffer *lend_from(size_t first)
{
	for (size_t i = 0; i < BUFFER_COUNT; i++) {
		struct buffer *buffer = &buffers[(first + i) % BUFFER_COUNT];

		if (!buffer->is_lent && !atomic_exchange(&buffer->is_lent, true))
			return buffer;
	}
	return NULL;
}

static void CUPTIAPI buffer_requested(uint8_t **bytes, size_t *size, size_t *max_records)
{
	KEEP_ERRNO;
	static _Thread_local unsigned flush_count_at_last_loan;
	bool is_busy = flush_count_at_last_loan == flush_count;

	flush_count_at_last_loan = flush_count;
	*max_records = 0;
	for (;; usleep(RETRY_US)) {
		const struct buffer *buffer = lend_from(is_busy ? SMALL_COUNT : 0);

		*size = buffer ? buffer_size(buffer) : LARGE_BYTES;
		*bytes = buffer ? buffer_bytes(buffer) : calloc(1, LARGE_BYTES);
		if (*bytes)
			return;
	}
}

bool activity_next_record(uint8_t *bytes, size_t size, CUpti_Activity **activity)
{
	return size && cupti.cuptiActivityGetNextRecord(bytes, size, activity) == CUPTI_SUCCESS;
}

static void CUPTIAPI buffer_completed(CUcontext context, uint32_t stream, uint8_t *bytes,
				      size_t size, size_t used)
{
	KEEP_ERRNO;
	struct buffer *buffer = buffer_at(bytes);
	CUpti_Activity *activity = NULL;

	(void)context, (void)stream;
	sharing_on_records(bytes, used);
	if (!journal_is_open())
		return;
	pthread_mutex_lock(&buffer_lock);
	for (uint32_t index = 0; activity_next_record(bytes, used, &activity); index++)
		if (!buffer || index >= buffer->taken)
			work_record(activity);
	if (buffer) {
		memset(bytes, 0, used);
		buffer->seen = buffer->taken = 0;
		buffer->is_lent = false;
	} else if (size == LARGE_BYTES) {
		free(bytes);
	}
	pthread_mutex_unlock(&buffer_lock);
	journal_flush(EARLY_WRITE_BYTES);
}

/*
 * CUPTI keeps a buffer until the last of its work has run, and a program can queue a minute's work
 * in a millisecond: SIGKILL would lose all of that. But a flush fills in each finished record where
 * it lies, and cuptiActivityGetNextRecord() stops at the first that is incomplete. A record is
 * taken one flush after it was first seen complete, in case CUPTI was still writing it then.
 */
static void take_finished(struct buffer *buffer)
{
	CUpti_Activity *activity = NULL;
	uint32_t count = 0;

	for (; activity_next_record(buffer_bytes(buffer), buffer_size(buffer), &activity) &&
	       work_is_complete(activity);
	     count++) {
		if (count == buffer->taken && count < buffer->seen) {
			work_record(activity);
			buffer->taken++;
		}
	}
	buffer->seen = count;
}

static void take_all_finished(void)
{
	for (struct buffer *buffer = buffers; buffer < buffers + BUFFER_COUNT; buffer++) {
		if (!buffer->is_lent)
			continue;
		pthread_mutex_lock(&buffer_lock);
		take_finished(buffer);
		pthread_mutex_unlock(&buffer_lock);
		journal_flush(EARLY_WRITE_BYTES);
	}
}

static bool succeeded(CUptiResult result, const char *what, const char *action)
{
	if (result != CUPTI_SUCCESS)
		journal_lose(0, what, "CUPTI would not %s (%s)", action, libcupti_error(result));
	return result == CUPTI_SUCCESS;
}

bool activity_start(void)
{
	/* The clock comes first. KERNEL, unlike CONCURRENT_KERNEL, would serialise the GPU. */
	if (!succeeded(cupti.cuptiActivityRegisterTimestampCallback(now_ns), "kernels",
		       "use the monotonic clock") ||
	    !succeeded(cupti.cuptiActivityRegisterCallbacks(buffer_requested, buffer_completed),
		       "kernels", "take buffers") ||
	    !succeeded(cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), "kernels",
		       "trace kernels"))
		return false;
	succeeded(cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY), "copies", "trace copies");
	succeeded(cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2), "copies",
		  "trace copies between GPUs");
	succeeded(cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET), "memsets",
		  "trace memsets");
	/* Without this, readers take a device's number for its place in the machine. */
	cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DEVICE);
	return true;
}

/* CUPTI takes this only once CUDA has started, and few programs need it. */
void activity_trace_migrations(void)
{
	CUpti_ActivityUnifiedMemoryCounterConfig counters[] = {
		{ .kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD },
		{ .kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH },
	};

	if (atomic_exchange(&traces_migrations, true))
		return;
	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		counters[i].scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
		counters[i].enable = true;
	}
	if (succeeded(
		    cupti.cuptiActivityConfigureUnifiedMemoryCounter(counters, COUNT_OF(counters)),
		    "migrations", "count unified memory"))
		succeeded(cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER),
			  "migrations", "trace unified memory");
}

bool activity_is_traced(CUpti_ActivityKind kind)
{
	return kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
	       kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
	       kind == CUPTI_ACTIVITY_KIND_MEMSET ||
	       (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && traces_migrations);
}

CUptiResult activity_flush(uint32_t flags)
{
	CUptiResult result;

	pthread_mutex_lock(&flush_lock);
	result = cupti.cuptiActivityFlushAll(flags);
	flush_count++;
	pthread_mutex_unlock(&flush_lock);
	return result;
}

static void report_losses(const char *why_untimed)
{
	size_t dropped = 0;

	work_report_untimed(why_untimed);
	cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
	if (dropped)
		journal_lose(dropped, "records", "CUPTI dropped them for want of buffers");
}

void activity_collect(void)
{
	activity_flush(0);
	take_all_finished();
	report_losses("CUPTI gave them no timestamps");
}

/* A forced flush gives up on running kernels for good, so it is kept for the end. */
void activity_finish(void)
{
	activity_collect();
	activity_flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	report_losses("they had not finished when the program exited");
}
