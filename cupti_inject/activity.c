#include "cupti_inject/activity.h"

#include <stdatomic.h>
#include <string.h>

#include "cupti_inject/buffers.h"
#include "cupti_inject/definitions.h"
#include "cupti_inject/libcupti.h"

/* A burst is written as it comes, so that it need not fit the journal. */
#define EARLY_WRITE_BYTES (MIB / 2)

/*
 * These are the oldest structures that CUDA 12 delivers. Later ones only add fields at the end.
 * Each has its own layout, but the fields that are read here have the same names.
 */
#define WORK_OF(activity)                                              \
	((struct raw_work){ .correlation = (activity)->correlationId,  \
			    .start_ns = (activity)->start,             \
			    .end_ns = (activity)->end,                 \
			    .stream = (activity)->streamId,            \
			    .graph = (activity)->graphId,              \
			    .node = (uint32_t)(activity)->graphNodeId, \
			    .device = (activity)->deviceId })

static atomic_uint_fast64_t untimed_kernels, untimed_transfers;

static bool is_timed(const struct raw_work *work)
{
	return work->start_ns && work->end_ns >= work->start_ns;
}

static void *add_work(enum raw_kind kind, size_t size, struct raw_work work)
{
	struct raw_work *record = journal_add(kind, size);

	work.head = record->head;
	*record = work;
	return record;
}

static void add_kernel(const CUpti_ActivityKernel9 *kernel)
{
	struct raw_work work = WORK_OF(kernel);
	struct raw_kernel *record;
	uint32_t name;

	if (!is_timed(&work)) {
		untimed_kernels++;
		return;
	}
	definitions_prepare();
	name = kernel->name ? definitions_text(kernel->name) : 0;
	record = add_work(RAW_KERNEL, sizeof(*record), work);
	record->name = name;
	record->grid_x = (uint32_t)kernel->gridX;
	record->grid_y = (uint16_t)kernel->gridY;
	record->grid_z = (uint16_t)kernel->gridZ;
	record->block_x = (uint16_t)kernel->blockX;
	record->block_y = (uint16_t)kernel->blockY;
	record->block_z = (uint16_t)kernel->blockZ;
}

static void add_transfer(enum raw_kind kind, struct raw_work work, uint64_t bytes,
			 uint8_t copy_kind)
{
	static const char directions[][8] = {
		[CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = "HtoD",
		[CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = "DtoH",
		[CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = "HtoA",
		[CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = "AtoH",
		[CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = "AtoA",
		[CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = "AtoD",
		[CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = "DtoA",
		[CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = "DtoD",
		[CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = "HtoH",
		[CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = "PtoP",
	};
	struct raw_transfer *record;

	if (!is_timed(&work)) {
		untimed_transfers++;
		return;
	}
	record = add_work(kind, sizeof(*record), work);
	record->bytes = bytes;
	if (copy_kind < COUNT_OF(directions))
		memcpy(record->direction, directions[copy_kind], sizeof(record->direction));
}

static void add_device(const CUpti_ActivityDevice4 *device)
{
	struct raw_device *record = journal_add(RAW_DEVICE, sizeof(*record));

	record->device = device->id;
	memcpy(record->uuid, device->uuid.bytes, sizeof(record->uuid));
}

static void add_activity(const void *activity)
{
	const CUpti_ActivityMemcpy5 *copy = activity;
	const CUpti_ActivityMemcpyPtoP4 *peer_copy = activity;
	const CUpti_ActivityMemset4 *set = activity;

	switch (((const CUpti_Activity *)activity)->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		add_kernel(activity);
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		add_transfer(RAW_MEMCPY, WORK_OF(copy), copy->bytes, copy->copyKind);
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		add_transfer(RAW_MEMCPY, WORK_OF(peer_copy), peer_copy->bytes, peer_copy->copyKind);
		break;
	case CUPTI_ACTIVITY_KIND_MEMSET:
		add_transfer(RAW_MEMSET, WORK_OF(set), set->bytes,
			     CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN);
		break;
	case CUPTI_ACTIVITY_KIND_DEVICE:
		add_device(activity);
		break;
	default:
		break;
	}
}

static void CUPTIAPI buffer_requested(uint8_t **buffer, size_t *size, size_t *max_records)
{
	*buffer = journal_is_open() ? buffers_take() : NULL;
	*size = *buffer ? BUFFER_BYTES : 0;
	*max_records = 0;
}

static void CUPTIAPI buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
				      size_t size, size_t used)
{
	KEEP_ERRNO;
	CUpti_Activity *activity = NULL;

	(void)context, (void)stream, (void)size;
	if (!journal_is_open())
		return;
	/* A record at a time, so that no launch waits for a whole buffer. */
	while (used && cupti.cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) {
		journal_lock();
		add_activity(activity);
		journal_unlock();
	}
	buffers_give_back(buffer);
	journal_flush(EARLY_WRITE_BYTES);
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

static void report_untimed(atomic_uint_fast64_t *counter, const char *what, bool at_exit)
{
	uint64_t count = atomic_exchange(counter, 0);

	if (count)
		journal_lose(count, what, "%s",
			     at_exit ? "they had not finished when the program exited"
				     : "CUPTI gave them no timestamps");
}

void activity_collect(bool at_exit)
{
	size_t dropped = 0;

	/* A forced flush gives up on running kernels for good, so it is kept for the end. */
	cupti.cuptiActivityFlushAll(at_exit ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
	report_untimed(&untimed_kernels, "kernels", at_exit);
	report_untimed(&untimed_transfers, "transfers", at_exit);
	cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
	if (dropped)
		journal_lose(dropped, "records", "CUPTI dropped them for want of buffers");
}
