#include "cupti_inject/work.h"

#include <stdatomic.h>
#include <string.h>

#include "guest/definitions.h"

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

/* Every kind of work has its times where a kernel does. */
_Static_assert(offsetof(CUpti_ActivityKernel9, start) == offsetof(CUpti_ActivityMemcpy5, start) &&
		       offsetof(CUpti_ActivityKernel9, start) ==
			       offsetof(CUpti_ActivityMemcpyPtoP4, start) &&
		       offsetof(CUpti_ActivityKernel9, start) ==
			       offsetof(CUpti_ActivityMemset4, start),
	       "times");

static bool is_work(const CUpti_Activity *activity)
{
	return activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
	       activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY ||
	       activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
	       activity->kind == CUPTI_ACTIVITY_KIND_MEMSET;
}

bool work_is_complete(const CUpti_Activity *activity)
{
	const CUpti_ActivityKernel9 *work = (const void *)activity;

	if (!is_work(activity))
		return activity->kind == CUPTI_ACTIVITY_KIND_DEVICE;
	return work->start && work->end >= work->start;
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
	struct raw_kernel *record;
	uint32_t name;

	definitions_prepare();
	name = kernel->name ? definitions_text(kernel->name) : 0;
	record = add_work(RAW_KERNEL, sizeof(*record), WORK_OF(kernel));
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
	struct raw_transfer *record = add_work(kind, sizeof(*record), work);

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

void work_record(const CUpti_Activity *activity)
{
	if (work_is_complete(activity)) {
		journal_lock();
		add_activity(activity);
		journal_unlock();
	} else if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
		untimed_kernels++;
	} else if (is_work(activity)) {
		untimed_transfers++;
	}
}

void work_report_untimed(const char *reason)
{
	uint64_t kernels = atomic_exchange(&untimed_kernels, 0);
	uint64_t transfers = atomic_exchange(&untimed_transfers, 0);

	if (kernels)
		journal_lose(kernels, "kernels", "%s", reason);
	if (transfers)
		journal_lose(transfers, "transfers", "%s", reason);
}
