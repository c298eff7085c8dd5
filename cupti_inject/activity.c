#include "cupti_inject/activity.h"

#include <pthread.h>

#include "cupti_inject/buffers.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/work.h"
#include "guest/journal.h"

/* A burst is written as it comes, so that it need not fit the journal. */
#define EARLY_WRITE_BYTES (MIB / 2)

/* Held while a buffer is read, so that no record is taken twice. */
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;

static bool next_record(uint8_t *bytes, size_t size, CUpti_Activity **activity)
{
	return size && cupti.cuptiActivityGetNextRecord(bytes, size, activity) == CUPTI_SUCCESS;
}

static void CUPTIAPI buffer_requested(uint8_t **bytes, size_t *size, size_t *max_records)
{
	const struct buffer *buffer = journal_is_open() ? buffers_lend() : NULL;

	*bytes = buffer ? buffer_bytes(buffer) : NULL;
	*size = buffer ? buffer_size(buffer) : 0;
	*max_records = 0;
}

static void CUPTIAPI buffer_completed(CUcontext context, uint32_t stream, uint8_t *bytes,
				      size_t size, size_t used)
{
	KEEP_ERRNO;
	struct buffer *buffer = buffers_find(bytes);
	CUpti_Activity *activity = NULL;

	(void)context, (void)stream, (void)size;
	if (!buffer || !journal_is_open())
		return;
	pthread_mutex_lock(&reading);
	for (uint32_t index = 0; next_record(bytes, used, &activity); index++)
		if (index >= buffer->taken)
			work_record(activity);
	buffer_give_back(buffer, used);
	pthread_mutex_unlock(&reading);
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

	for (; next_record(buffer_bytes(buffer), buffer_size(buffer), &activity) &&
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
		pthread_mutex_lock(&reading);
		take_finished(buffer);
		pthread_mutex_unlock(&reading);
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
	cupti.cuptiActivityFlushAll(0);
	buffers_start_small();
	take_all_finished();
	report_losses("CUPTI gave them no timestamps");
}

/* A forced flush gives up on running kernels for good, so it is kept for the end. */
void activity_finish(void)
{
	activity_collect();
	cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	report_losses("they had not finished when the program exited");
}
