/*
 * A stand-in for libcupti, over the stand-in driver. It keeps the habits of the real one that the
 * injection library has to live with, as cupti_activity.h describes them.
 *
 * STANDIN_VERSION sets the version that it reports. STANDIN_SUBSCRIBE_ERROR and
 * STANDIN_ENABLE_ERROR make cuptiSubscribe() and cuptiActivityEnable() fail with that code.
 */
#include <cupti_activity.h>
#include <cupti_version.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "tests/standin/driver.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define INCOMPLETE 0x80000000u /* in a record's kind, as in the real CUPTI */

static const char *const apis[] = {
	NULL,
	"cuInit",
	"cuLaunchKernel",
	"cuLaunchKernel_ptsz",
	"cuLaunchKernelEx",
	"cuLaunchCooperativeKernel",
	"cuLaunchGridAsync",
	"cuLaunchHostFunc",
	"cuGraphLaunch",
	"cuGraphAddMemcpyNode",
	"cuMemcpyAsync",
	"cuMemcpyPeer",
	"cuMemcpyBatchAsync_v2",
	"cuMemsetD8Async",
	"cuMemcpyDtoH_v2",
	"cuCtxSynchronize",
	"cuMemAlloc_v2",
	"cuMemAllocManaged",
	"cuMemFree_v2",
	"cuMemCreate",
	"cuMemMap",
	"cuMemUnmap",
	"cuMemRelease",
	"cuGraphInstantiateWithFlags",
	"cuGraphExecUpdate_v2",
	"cuGraphDestroy",
};

union record {
	uint32_t kind;
	CUpti_ActivityKernel9 kernel;
	CUpti_ActivityMemcpy5 copy;
	CUpti_ActivityMemcpyPtoP4 peer_copy;
	CUpti_ActivityMemset4 set;
	CUpti_ActivityDevice4 device;
	CUpti_ActivityUnifiedMemoryCounter2 migration;
};

struct buffer {
	struct buffer *next;
	union record *records;
	size_t size, count, incomplete;
	bool is_closed; /* by being full, or by a flush */
};

static CUpti_CallbackFunc subscribed;
static atomic_bool api_enabled[COUNT_OF(apis)], kind_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static atomic_bool resource_enabled[CUPTI_CBID_RESOURCE_SIZE];
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static atomic_size_t dropped_count;

/* The buffers that have been handed to us, oldest first. The newest is being filled. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *oldest, *newest;

static CUptiResult planted_error(const char *variable)
{
	const char *code = getenv(variable);

	return code ? (CUptiResult)strtol(code, NULL, 10) : CUPTI_SUCCESS;
}

static void add_buffer(void)
{
	struct buffer *buffer = calloc(1, sizeof(*buffer));
	size_t max_records;

	request_buffer((uint8_t **)&buffer->records, &buffer->size, &max_records);
	/* As a CUPTI before 12.9 may. */
	if (!buffer->records)
		abort();
	*(newest ? &newest->next : &oldest) = buffer;
	newest = buffer;
}

static void set_kind(union record *record, uint32_t kind)
{
	__atomic_store_n(&record->kind, kind, __ATOMIC_RELEASE);
}

static void add_record(const union record *record)
{
	if (!kind_enabled[record->kind])
		return;
	pthread_mutex_lock(&lock);
	if (!newest || newest->is_closed)
		add_buffer();

	union record *slot = &newest->records[newest->count++];

	memcpy(&slot->kind + 1, &record->kind + 1, sizeof(*slot) - sizeof(slot->kind));
	set_kind(slot, record->kind | INCOMPLETE);
	newest->incomplete++;
	newest->is_closed = (newest->count + 1) * sizeof(*slot) > newest->size;
	pthread_mutex_unlock(&lock);
}

/* With @is_forced, work that is still running loses its end. */
static void complete_records(struct buffer *buffer, bool is_forced)
{
	uint64_t now_ns = standin_now_ns();

	while (buffer->incomplete) {
		union record *record = &buffer->records[buffer->count - buffer->incomplete];
		uint32_t kind = record->kind & ~INCOMPLETE;

		/* Every kind of work has its times where a kernel does. */
		if (kind != CUPTI_ACTIVITY_KIND_DEVICE && record->kernel.end > now_ns) {
			if (!is_forced)
				return;
			record->kernel.end = 0;
		}
		set_kind(record, kind);
		buffer->incomplete--;
	}
}

/* A buffer is held back for as long as any of its work is unfinished. */
static struct buffer *take_buffer(bool is_forced)
{
	struct buffer *buffer = NULL;

	pthread_mutex_lock(&lock);
	if (oldest && oldest->is_closed) {
		complete_records(oldest, is_forced);
		buffer = oldest->incomplete ? NULL : oldest;
	}
	if (buffer)
		oldest = buffer->next;
	if (!oldest)
		newest = NULL;
	pthread_mutex_unlock(&lock);
	return buffer;
}

static void deliver(bool is_forced)
{
	for (struct buffer *buffer; (buffer = take_buffer(is_forced)); free(buffer))
		complete_buffer(NULL, 0, (uint8_t *)buffer->records, buffer->size,
				buffer->count * sizeof(union record));
}

#define WORK_FIELDS(activity_kind)                                                   \
	.kind = CUPTI_ACTIVITY_KIND_##activity_kind, .start = start, .end = end,     \
	.deviceId = call->device, .streamId = 7, .correlationId = call->correlation, \
	.graphId = graph, .graphNodeId = graph ? (uint64_t)graph << 32 | index : 0

static void add_work(const struct standin_call *call, unsigned index)
{
	uint64_t start =
		call->fate == STANDIN_TIMED ? call->start_ns + index * call->duration_ns : 0;
	uint64_t end = start ? start + call->duration_ns : 0;
	uint32_t graph = call->graph;
	union record record;

	if (call->kind == STANDIN_KERNEL)
		record.kernel = (CUpti_ActivityKernel9){ WORK_FIELDS(CONCURRENT_KERNEL),
							 .name = call->name,
							 .gridX = 2,
							 .gridY = 3,
							 .gridZ = 4,
							 .blockX = 32,
							 .blockY = 5,
							 .blockZ = 6 };
	else if (call->kind == STANDIN_MIGRATION)
		record.migration = (CUpti_ActivityUnifiedMemoryCounter2){
			.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
			.counterKind =
				CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
			.value = call->bytes,
			.start = start,
			.end = end,
			.address = call->address
		};
	else if (call->kind == STANDIN_MEMSET)
		record.set = (CUpti_ActivityMemset4){ WORK_FIELDS(MEMSET), .bytes = call->bytes };
	else if (call->direction == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP)
		record.peer_copy =
			(CUpti_ActivityMemcpyPtoP4){ WORK_FIELDS(MEMCPY2), .bytes = call->bytes,
						     .copyKind = call->direction };
	else
		record.copy = (CUpti_ActivityMemcpy5){
			WORK_FIELDS(MEMCPY), .bytes = call->bytes,
			.dstKind = call->is_pageable ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
						     : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
			.copyKind = call->direction
		};
	if (call->fate == STANDIN_DROPPED)
		dropped_count++;
	else
		add_record(&record);
}

/* The last node that got a new id. */
static struct standin_node_event renumbered;

static void trace_node(struct standin_node_event event)
{
	CUpti_GraphData graph = { .node = (CUgraphNode)event.node,
				  .originalNode = (CUgraphNode)event.original,
				  .nodeType = CU_GRAPH_NODE_TYPE_KERNEL };

	if (resource_enabled[event.callback])
		subscribed(NULL, CUPTI_CB_DOMAIN_RESOURCE, event.callback,
			   &(CUpti_ResourceData){ .resourceDescriptor = &graph });
	if (event.new_id)
		renumbered = event;
	if (event.is_replaced)
		subscribed(NULL, CUPTI_CB_DOMAIN_RESOURCE,
			   CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING,
			   &(CUpti_ResourceData){ .resourceDescriptor = &graph });
}

static void trace_call(const struct standin_call *call)
{
	CUresult result = call->result;
	CUpti_CallbackData data = { .functionName = call->api,
				    .functionParams = call->parameters,
				    .functionReturnValue = &result,
				    .correlationId = call->correlation };
	CUpti_CallbackId id = 1;

	while (strcmp(apis[id], call->api) != 0)
		id++;
	if (call->has_unreadable_name)
		data.functionName = (const char *)1;
	data.callbackSite = CUPTI_API_ENTER;
	if (api_enabled[id])
		subscribed(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
	for (unsigned i = 0; i < call->count; i++)
		add_work(call, i);
	trace_node(call->node_event);
	if (call->blocks)
		standin_synchronize();
	if (call->returns_late)
		cuptiActivityFlushAll(0);
	data.callbackSite = CUPTI_API_EXIT;
	if (api_enabled[id])
		subscribed(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
	deliver(false);
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	const char *planted = getenv("STANDIN_VERSION");

	*version = planted ? strtoul(planted, NULL, 10) : CUPTI_API_VERSION;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
	*str = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : NULL;
	return *str ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
			   void *userdata)
{
	CUptiResult error = planted_error("STANDIN_SUBSCRIBE_ERROR");

	if (error)
		return error;
	if (subscribed)
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	subscribed = callback;
	standin_tracer = trace_call;
	*subscriber = (CUpti_SubscriberHandle)&subscribed;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
	subscribed = NULL;
	standin_tracer = NULL;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
	*name = domain == CUPTI_CB_DOMAIN_DRIVER_API && cbid < COUNT_OF(apis) ? apis[cbid] : NULL;
	return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
				CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API && cbid < COUNT_OF(apis))
		api_enabled[cbid] = enable;
	else if (domain == CUPTI_CB_DOMAIN_RESOURCE && cbid < COUNT_OF(resource_enabled))
		resource_enabled[cbid] = enable;
	else
		return CUPTI_ERROR_INVALID_PARAMETER;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
			      CUpti_CallbackDomain domain)
{
	for (size_t id = 0; domain == CUPTI_CB_DOMAIN_DRIVER_API && id < COUNT_OF(apis); id++)
		api_enabled[id] = enable;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId)
{
	*deviceId = 0;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
	*nodeId = (uintptr_t)node == renumbered.node ? renumbered.new_id : (uintptr_t)node;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
	return CUPTI_SUCCESS;
}

CUptiResult
cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *config,
					   uint32_t count)
{
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	kind_enabled[kind] = false;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
	standin_tracer = NULL;
	return CUPTI_SUCCESS;
}

/* The stand-in's times are always monotonic, so it insists that the callback's are. */
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
	uint64_t before_ns = standin_now_ns(), given_ns = funcTimestamp();

	return before_ns <= given_ns && given_ns <= standin_now_ns()
		       ? CUPTI_SUCCESS
		       : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
					   CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
	request_buffer = funcBufferRequested;
	complete_buffer = funcBufferCompleted;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	CUptiResult error = planted_error("STANDIN_ENABLE_ERROR");

	kind_enabled[kind] = !error;
	/* The first is hidden from the process, and has the number of the second. The third is a
	 * MIG slice. */
	for (uint32_t i = 0; kind == CUPTI_ACTIVITY_KIND_DEVICE && i < 3; i++) {
		union record record = { .device = { .kind = kind,
						    .id = i / 2,
						    .isCudaVisible = i > 0,
						    .isMigEnabled = i == 2 } };

		memset(&record.device.uuid, (int)(0x9f + i), sizeof(record.device.uuid));
		memset(&record.device.migUuid, (int)(0xaf + i), sizeof(record.device.migUuid));
		add_record(&record);
	}
	return error;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
	pthread_mutex_lock(&lock);
	if (newest)
		newest->is_closed = true;
	pthread_mutex_unlock(&lock);
	deliver(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
				       CUpti_Activity **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : buffer;
	uint32_t kind;

	if (next >= buffer + validBufferSizeBytes)
		return CUPTI_ERROR_MAX_LIMIT_REACHED;
	kind = __atomic_load_n((uint32_t *)next, __ATOMIC_ACQUIRE);
	if (kind == CUPTI_ACTIVITY_KIND_INVALID || (kind & INCOMPLETE))
		return CUPTI_ERROR_INVALID_KIND;
	*record = (CUpti_Activity *)next;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
	*dropped = atomic_exchange(&dropped_count, 0);
	return CUPTI_SUCCESS;
}
