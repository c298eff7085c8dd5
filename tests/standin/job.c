/* job SCENARIO [ARGUMENT]: what a training job does besides launching, on the stand-in driver. */
#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tests/standin/driver.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SITE static __attribute__((noinline))
#define MILLISECOND 1000000ull
#define SUBMIT(...) standin_submit((struct standin_call){ __VA_ARGS__ })

static long argument;

static void require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "job: failed: %s\n", what);
		_exit(1);
	}
}

SITE void launch(const char *name, long count)
{
	while (count--)
		standin_launch(name, 1000);
}

/* With an argument, the library's tables fill up here, or its file is rotated. */
static void go_on_for_long(void)
{
	standin_launch_distinct(argument);
}

SITE void synchronize_twice(void)
{
	for (int i = 0; i < 2; i++) {
		standin_launch("slow", 20 * MILLISECOND);
		standin_wait();
	}
}

#define COPY_BACK(name, ...)                                                                  \
	SUBMIT(.api = name, .kind = STANDIN_MEMCPY, .count = 1, .bytes = 4,                   \
	       .duration_ns = 10 * MILLISECOND, .direction = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, \
	       __VA_ARGS__)

SITE void waits(void)
{
	synchronize_twice();
	COPY_BACK("cuMemcpyDtoH_v2", .blocks = true, .is_pageable = true);
	COPY_BACK("cuMemcpyAsync", .blocks = true, .is_pageable = true);
	COPY_BACK("cuMemcpyAsync", .blocks = false);
}

SITE uint64_t weights(void)
{
	return standin_allocate(1000);
}

SITE void activations(void)
{
	uint64_t first = standin_allocate(2000), second = standin_allocate(2000);

	standin_free(first);
	standin_free(second);
}

/* The handle is released while its memory stays mapped. */
SITE void mapped(void)
{
	CUmemAllocationProp properties = { .location.type = CU_MEM_LOCATION_TYPE_DEVICE };
	CUmemGenericAllocationHandle handle = 0x77;

	SUBMIT(.api = "cuMemCreate",
	       .parameters = &(cuMemCreate_params){ &handle, 70, &properties, 0 });
	SUBMIT(.api = "cuMemMap", .parameters = &(cuMemMap_params){ 0x8000, 70, 0, handle, 0 });
	SUBMIT(.api = "cuMemRelease", .parameters = &(cuMemRelease_params){ handle });
}

SITE void result(void)
{
	standin_allocate(300);
}

SITE void too_much(void)
{
	require(!standin_allocate(1ull << 41), "the allocation fails");
}

SITE void memory(void)
{
	uint64_t kept = weights();

	mapped();
	for (int i = 0; i < 3; i++)
		activations();
	SUBMIT(.api = "cuMemUnmap", .parameters = &(cuMemUnmap_params){ 0x8000, 70 });
	go_on_for_long();
	result();
	too_much();
	standin_free(kept);
	go_on_for_long();
}

SITE void managed(void)
{
	CUdeviceptr address = 0x10000;

	SUBMIT(.api = "cuMemAllocManaged",
	       .parameters = &(cuMemAllocManaged_params){ &address, 8192, 0 });
	SUBMIT(.api = "cuInit", .kind = STANDIN_MIGRATION, .count = 2, .duration_ns = 50,
	       .bytes = 4096, .address = address + 4096);
}

static uint64_t node_id(uint32_t graph, uint32_t index)
{
	return (uint64_t)graph << 32 | index;
}

SITE void capture(uint32_t graph, uint32_t index)
{
	SUBMIT(.api = "cuLaunchKernel",
	       .node_event = { .callback = CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
			       .node = node_id(graph, index) });
}

SITE void first_capture(uint32_t graph)
{
	capture(graph, 0);
}

SITE void second_capture(uint32_t graph, uint32_t index)
{
	capture(graph, index);
}

static void submit_node_event(const char *api, struct standin_node_event event)
{
	CUgraphExec graph = (CUgraphExec)&argument;

	SUBMIT(.api = api,
	       .parameters = &(cuGraphInstantiateWithFlags_params){ .phGraphExec = &graph },
	       .node_event = event);
}

static void change_node(const char *api, int callback, uint64_t node, uint64_t original)
{
	submit_node_event(api, (struct standin_node_event){
				       .callback = callback, .node = node, .original = original });
}

SITE void replay(uint32_t graph, int times)
{
	while (times--)
		SUBMIT(.api = "cuGraphLaunch", .count = 2, .graph = graph, .name = "node",
		       .duration_ns = 1000);
}

/* Graph 1 is cloned as 2 and instantiated as 3, whose first node is then updated from graph 4. */
SITE void graphs(void)
{
	first_capture(1);
	second_capture(1, 1);
	for (uint32_t i = 0; i < 4; i++) {
		uint64_t original = node_id(1 + i / 2, i % 2);

		change_node("cuGraphInstantiateWithFlags", CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
			    node_id(2 + i / 2, i % 2), original);
		change_node("cuGraphDestroy", CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING,
			    original, 0);
	}
	go_on_for_long();
	replay(3, 3);
	second_capture(4, 0);
	change_node("cuGraphExecUpdate_v2", CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED, node_id(4, 0),
		    node_id(3, 0));
	replay(3, 2);
}

/* CUDA 12 tells nothing of an update's nodes. */
SITE void silent_update(void)
{
	CUgraphExec graph = (CUgraphExec)&argument;

	first_capture(1);
	change_node("cuGraphInstantiateWithFlags", CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
		    node_id(2, 1), node_id(1, 0));
	replay(2, 2);
	SUBMIT(.api = "cuGraphExecUpdate_v2", .parameters = &graph);
	replay(2, 3);
}

/* As driver 580 treats a memcpy node, and a node of a child graph. */
SITE void rearranged_graph(void)
{
	struct standin_node_event copy = { .callback = CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED };
	struct standin_node_event child = copy;

	first_capture(1);
	second_capture(2, 0);
	copy.original = node_id(1, 0);
	copy.node = node_id(3, 0);
	copy.is_replaced = true;
	submit_node_event("cuGraphInstantiateWithFlags", copy);
	child.original = node_id(2, 0);
	child.node = node_id(4, 0);
	child.new_id = node_id(3, 1);
	submit_node_event("cuGraphInstantiateWithFlags", child);
	/* Destroyed nodes are forgotten once a second. */
	usleep(1300000);
	replay(3, 2);
}

SITE void no_work(void)
{
	CUgraphExec empty = (CUgraphExec)&argument;

	SUBMIT(.api = "cuLaunchKernel", .result = CUDA_ERROR_INVALID_VALUE);
	SUBMIT(.api = "cuMemcpyAsync", .parameters = &(cuMemcpyAsync_params){ .ByteCount = 0 });
	SUBMIT(.api = "cuGraphInstantiateWithFlags",
	       .parameters = &(cuGraphInstantiateWithFlags_params){ .phGraphExec = &empty });
	SUBMIT(.api = "cuGraphLaunch", .parameters = &(cuGraphLaunch_params){ .hGraph = empty });
	launch("tick", 1);
}

SITE void slow_return(void)
{
	COPY_BACK("cuMemcpyDtoH_v2", .blocks = true, .returns_late = true);
	launch("tick", 1);
}

SITE void device_graph(void)
{
	CUgraphExec graph = (CUgraphExec)&argument;

	launch("tick", 1);
	usleep(20000);
	launch("tick", 1);
	SUBMIT(.api = "cuGraphInstantiateWithFlags",
	       .parameters = &(cuGraphInstantiateWithFlags_params){
		       &graph, NULL, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH });
	usleep(200000);
	launch("tick", 1);
}

SITE void older_handler(void)
{
	launch("awaited", 2);
	standin_wait();
	launch("abandoned", 3);
}

static void late(void)
{
	atexit(older_handler);
	standin_init();
	launch("tick", 1);
}

/* The other profiler. Its clock ticks three times a nanosecond, as a cycle counter might. */
static long seen_kernels, seen_others, seen_calls;
static uint64_t seen_ticks, first_tick, last_tick;

static uint64_t ticks(void)
{
	return 3 * standin_now_ns() + 12345;
}

static void lend_buffer(uint8_t **bytes, size_t *size, size_t *max_records)
{
	*size = 4096;
	*bytes = calloc(1, *size);
	*max_records = 0;
}

static void read_buffer(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
			size_t used)
{
	for (CUpti_Activity *record = NULL;
	     cuptiActivityGetNextRecord(bytes, used, &record) == CUPTI_SUCCESS;) {
		const CUpti_ActivityKernel9 *kernel = (const void *)record;

		if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
			seen_others++;
			continue;
		}
		first_tick = seen_kernels++ ? first_tick : kernel->start;
		last_tick = kernel->end;
		seen_ticks += kernel->end - kernel->start;
	}
	free(bytes);
}

static void count_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
		       const void *call)
{
	seen_calls += ((const CUpti_CallbackData *)call)->callbackSite == CUPTI_API_ENTER;
}

/* Prints how many kernels, other records and calls it saw, and the kernels' mean length in ns. */
SITE void other_profiler(void)
{
	__typeof__(cuptiActivityEnable) *enable = dlsym(RTLD_DEFAULT, "cuptiActivityEnable");
	CUpti_SubscriberHandle handle;
	uint64_t start, end;

	launch("before", 10);
	require(!cuptiSubscribe(&handle, count_call, NULL) &&
			!cuptiEnableDomain(1, handle, CUPTI_CB_DOMAIN_DRIVER_API) &&
			!cuptiActivityRegisterTimestampCallback(ticks) &&
			!cuptiActivityRegisterCallbacks(lend_buffer, read_buffer) &&
			!enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL),
		"CUPTI takes a second profiler");
	standin_synchronize();
	start = ticks();
	usleep(5000);
	launch("during", 100);
	standin_memset(8);
	SUBMIT(.api = "cuLaunchHostFunc");
	standin_synchronize();
	usleep(5000);
	end = ticks();
	cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	cuptiUnsubscribe(handle);
	launch("after", 20);
	standin_synchronize();
	cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	require(start < first_tick && last_tick < end, "the times are on the profiler's clock");
	printf("%ld %ld %ld %.0f\n", seen_kernels, seen_others, seen_calls,
	       (double)seen_ticks / 3 / seen_kernels);
	cuptiFinalize();
	launch("after", 10);
}

void *proton_find(const char *library, const char *function);

static void proton(void)
{
	__typeof__(cuptiSubscribe) *subscribe = proton_find("triton/libcupti.so", "cuptiSubscribe");
	CUpti_SubscriberHandle handle;

	require(subscribe && !subscribe(&handle, count_call, NULL), "Proton can subscribe");
	require(proton_find("libc.so.6", "getpid"), "Proton can open other libraries");
	launch("tick", 5);
}

/* With the function's address from before CUDA started, nothing can stand in between. */
static void buffers_taken(void)
{
	__typeof__(cuptiActivityRegisterCallbacks) *take =
		dlsym(RTLD_DEFAULT, "cuptiActivityRegisterCallbacks");

	standin_init();
	launch("before", 10);
	standin_synchronize();
	cuptiActivityFlushAll(0);
	take(lend_buffer, read_buffer);
	launch("taken", 1000);
}

/* More is queued than the library's own buffers hold. */
static void long_queue(void)
{
	standin_launch("first", 1500 * MILLISECOND);
	SUBMIT(.api = "cuGraphLaunch", .count = 170000, .graph = 1, .name = "node",
	       .duration_ns = 1);
}

struct nccl_payload {
	uint64_t communicator;
	size_t bytes;
};

static nvtxDomainHandle_t nccl;
static uint64_t nccl_schema;

static void nccl_push(const char *name, size_t bytes)
{
	struct nccl_payload payload = { 1, bytes };
	nvtxPayloadData_t data = { nccl_schema, sizeof(payload), &payload };
	nvtxEventAttributes_t event = { .version = NVTX_VERSION,
					.size = sizeof(event),
					.messageType = NVTX_MESSAGE_TYPE_REGISTERED };

	event.message.registered = nvtxDomainRegisterStringA(nccl, name);
	if (bytes) {
		event.payloadType = NVTX_PAYLOAD_TYPE_EXT;
		event.payload.ullValue = (uintptr_t)&data;
		event.reserved0 = 1;
	}
	nvtxDomainRangePushEx(nccl, &event);
}

static void nccl_call(const char *name, size_t bytes, const char *kernel)
{
	nccl_push(name, bytes);
	launch(kernel, kernel != NULL);
	nvtxDomainRangePop(nccl);
}

/* As NCCL 2.28 uses NVTX. */
SITE void collectives(void)
{
	static const nvtxPayloadSchemaEntry_t entries[] = {
		{ .type = NVTX_PAYLOAD_ENTRY_TYPE_UINT64, .name = "NCCL communicator ID" },
		{ .type = NVTX_PAYLOAD_ENTRY_TYPE_SIZE,
		  .name = "Message size [bytes]",
		  .offset = offsetof(struct nccl_payload, bytes) },
		{ 0 },
	};
	nvtxPayloadData_t name = { NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, sizeof("inner"), "inner" };

	nccl = nvtxDomainCreateA("NCCL");
	nccl_schema = nvtxPayloadSchemaRegister(
		nccl, &(nvtxPayloadSchemaAttr_t){ .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
						  .entries = entries });
	nccl_push("ncclCommInitRankConfig", 0);
	nvtxRangePushPayload(nccl, &name, 1);
	launch("in_inner", 1);
	nvtxDomainRangePop(nccl);
	launch("in_init", 1);
	nvtxRangePopPayload(nccl, &name, 1);
	launch("in_none", 1);
	nccl_call("ncclAllReduce", 4096, "reduce");
	nccl_call("ncclGroupStart", 0, NULL);
	nccl_call("ncclSend", 100, NULL);
	nccl_call("ncclRecv", 50, NULL);
	nccl_call("ncclSend", 100, NULL);
	nccl_call("ncclGroupEnd", 0, "exchange");
}

void standin_train(void);

static const struct scenario {
	const char *name;
	void (*run)(void);
	bool starts_cuda_itself;
} scenarios[] = {
	{ "waits", waits, false },
	{ "memory", memory, false },
	{ "managed", managed, false },
	{ "graphs", graphs, false },
	{ "rearranged-graph", rearranged_graph, false },
	{ "silent-update", silent_update, false },
	{ "proton", proton, false },
	{ "no-work", no_work, false },
	{ "device-graph", device_graph, false },
	{ "slow-return", slow_return, false },
	{ "late", late, true },
	{ "other-profiler", other_profiler, false },
	{ "buffers-taken", buffers_taken, true },
	{ "long-queue", long_queue, false },
	{ "train", standin_train, false },
	{ "collectives", collectives, false },
};

int main(int argc, char **argv)
{
	const struct scenario *scenario = scenarios;

	require(argc > 1, "a scenario is named");
	while (strcmp(scenario->name, argv[1]) != 0)
		require(++scenario < scenarios + COUNT_OF(scenarios), "the scenario exists");
	argument = argc > 2 ? strtol(argv[2], NULL, 0) : 0;
	if (!scenario->starts_cuda_itself)
		standin_init();
	scenario->run();
	standin_synchronize();
	return 0;
}
