/*
 * The driver's calls are enough: a runtime call shares its id with the driver call inside it, and
 * libraries such as cuBLAS and Triton make no runtime call at all.
 *
 * A call is recorded as it returns. By then the GPU has its work, so taking the stack delays no
 * kernel, and it is known whether the call failed or was captured into a graph.
 */
#include "cupti_inject/calls.h"

#include <cupti.h>
#include <stdatomic.h>
#include <string.h>

#include "cupti_inject/activity.h"
#include "cupti_inject/allocations.h"
#include "cupti_inject/definitions.h"
#include "cupti_inject/device_launches.h"
#include "cupti_inject/graphs.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/stacks.h"
#include "cupti_inject/table.h"
#include "cupti_inject/work.h"

enum role {
	LAUNCHES = 1 << 0,
	REPLAYS = 1 << 1,
	BLOCKS = 1 << 2,
	HAS_SIZE = 1 << 3, /* as its third parameter, and does nothing if that is 0 */
	ADDS_NODE = 1 << 4,
	INSTANTIATES = 1 << 5,
	COPIES = 1 << 6,
	UPDATES = 1 << 7,
};

static struct {
	uint8_t roles;
	uint8_t memory; /* an enum memory_call */
} apis[CALLBACK_ID_LIMIT];

/* Guarded by the journal's lock. Its values mean nothing. */
static struct table workless_graphs = TABLE_OF(bool);

static atomic_uint last_correlation;
static _Atomic(struct thread *) exiting_thread;

EXPORTED void perfpipe_launch_marker(uint32_t correlation);

/* The assembly keeps the compiler from dropping the call or its argument. */
__attribute__((noinline)) void perfpipe_launch_marker(uint32_t correlation)
{
	__asm__ volatile("nop" : : "r"(correlation) : "memory");
}

uint32_t calls_last_correlation(void)
{
	return atomic_load_explicit(&last_correlation, memory_order_relaxed);
}

void calls_expect_late_ones(void)
{
	exiting_thread = thread_current();
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A copy blocks unless it is asynchronous, or from device to device. */
static unsigned roles_of_copy(const char *variant)
{
	bool is_generic = !*variant || *variant == '_' || starts_with(variant, "Async");
	bool is_on_device = starts_with(variant, "DtoD") || strstr(variant, "Peer");
	bool is_linear = is_generic || starts_with(variant, "HtoD") ||
			 starts_with(variant, "DtoH") || starts_with(variant, "DtoD");

	return LAUNCHES | (strstr(variant, "Async") || is_on_device ? 0 : BLOCKS) |
	       (is_linear ? HAS_SIZE : 0) | COPIES;
}

/* By name, so that variants newer than the headers are recorded too. */
static unsigned roles_of(const char *api)
{
	if (starts_with(api, "cuLaunch"))
		return starts_with(api, "cuLaunchHostFunc") ? 0 : LAUNCHES;
	if (starts_with(api, "cuGraphLaunch"))
		return LAUNCHES | REPLAYS;
	if (starts_with(api, "cuMemcpy"))
		return roles_of_copy(api + strlen("cuMemcpy"));
	if (starts_with(api, "cuMemset"))
		return LAUNCHES | (starts_with(api, "cuMemsetD2D") ? 0 : HAS_SIZE);
	if (strstr(api, "Synchronize"))
		return BLOCKS;
	if (starts_with(api, "cuGraphAdd") && strstr(api, "Node"))
		return ADDS_NODE;
	if (starts_with(api, "cuGraphExecUpdate"))
		return UPDATES;
	return starts_with(api, "cuGraphInstantiate") ? INSTANTIATES : 0;
}

void calls_start(void)
{
	for (CUpti_CallbackId id = 1; id < CALLBACK_ID_LIMIT; id++) {
		const char *api = NULL;
		CUptiResult result;

		cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &api);
		if (!api)
			continue;
		apis[id].roles = (uint8_t)roles_of(api);
		apis[id].memory = (uint8_t)allocations_call_of(api);
		if (!apis[id].roles && !apis[id].memory)
			continue;
		result = libcupti_watch(CUPTI_CB_DOMAIN_DRIVER_API, id);
		if (result != CUPTI_SUCCESS)
			journal_lose(0, "launches", "CUPTI would not report calls of %s (%s)", api,
				     libcupti_error(result));
	}
}

static bool may_lack_work(unsigned roles, const void *parameters)
{
	const cuGraphLaunch_params *replay = parameters;
	const cuMemcpy_params *sized = parameters;

	if (!parameters)
		return false;
	if (roles & REPLAYS)
		return table_get(&workless_graphs, (uintptr_t)replay->hGraph);
	return (roles & HAS_SIZE) && !sized->ByteCount;
}

static void record_call(struct thread *thread, unsigned roles, const CUpti_CallbackData *call)
{
	struct launch launch = {
		.time_ns = thread->call.start_ns,
		.returned_ns = roles & (BLOCKS | COPIES) ? now_ns() : 0,
		.tid = thread->tid,
		.is_replay = roles & REPLAYS,
		.has_waited = roles & BLOCKS,
	};

	if (roles & LAUNCHES)
		perfpipe_launch_marker(call->correlationId);
	thread_check_name(thread, launch.time_ns);
	journal_lock();
	launch.stack = stacks_take(thread);
	launch.may_lack_work =
		thread->call.has_made_node || may_lack_work(roles, call->functionParams);
	if (roles & BLOCKS) {
		definitions_write(launch.stack);
		pack_wait(journal_pack(), launch.tid, launch.stack, launch.time_ns,
			  launch.returned_ns);
	}
	if (roles & LAUNCHES)
		work_add_launch(call->correlationId, &launch);
	journal_unlock();
}

/* Each variant returns the executable graph through its first parameter. */
static CUgraphExec instantiated_by(const CUpti_CallbackData *call)
{
	return **(CUgraphExec *const *)call->functionParams;
}

static void record_instantiation(const struct thread *thread, const CUpti_CallbackData *call)
{
	bool *known;

	device_launches_check_graph(call);
	journal_lock();
	known = table_put(&workless_graphs, (uintptr_t)instantiated_by(call));
	if (known && thread->call.has_made_work)
		table_remove(&workless_graphs, known);
	journal_unlock();
}

static bool has_failed(const CUpti_CallbackData *call)
{
	return call->functionReturnValue && *(const CUresult *)call->functionReturnValue;
}

static void on_return(struct thread *thread, unsigned roles, const CUpti_CallbackData *call)
{
	if (roles & INSTANTIATES)
		graphs_end_instantiation(thread, has_failed(call) ? NULL : instantiated_by(call));
	/* A wait that ends in an error was a wait all the same. */
	if (has_failed(call))
		roles &= BLOCKS;
	if (roles & ADDS_NODE)
		graphs_on_node_added(thread, **(CUgraphNode *const *)call->functionParams);
	else if (roles & UPDATES)
		graphs_on_updated(thread, *(const CUgraphExec *)call->functionParams);
	else if (roles & INSTANTIATES)
		record_instantiation(thread, call);
	else if ((roles & REPLAYS) ||
		 ((roles & (LAUNCHES | BLOCKS)) && !thread->call.has_made_node))
		record_call(thread, roles, call);
}

/* CUPTI may be shutting down, so only the thread that would do that asks it for more. */
static void write_late_call(const struct thread *thread, unsigned roles,
			    const CUpti_CallbackData *call)
{
	if (thread == exiting_thread && (roles & BLOCKS) && !has_failed(call))
		activity_collect();
	journal_lock();
	work_write_launches(UINT64_MAX);
	journal_unlock();
	journal_flush(0);
}

void calls_on_callback(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	struct thread *thread = thread_current();
	unsigned roles = apis[id].roles;
	bool is_entry = call->callbackSite == CUPTI_API_ENTER;

	if (!thread)
		return;
	/* A call that was under way when recording began has had no entry. */
	if (is_entry || !thread->call.api) {
		thread->call = (struct driver_call){ .api_id = id,
						     .api = call->functionName,
						     .start_ns = now_ns() };
		if (roles & LAUNCHES)
			atomic_store_explicit(&last_correlation, call->correlationId,
					      memory_order_relaxed);
		if (roles & INSTANTIATES)
			graphs_begin_instantiation(thread);
	}
	if (apis[id].memory)
		allocations_on_call(thread, apis[id].memory, call);
	if (is_entry)
		return;
	on_return(thread, roles, call);
	thread->call.api = NULL;
	if (atomic_load_explicit(&exiting_thread, memory_order_relaxed))
		write_late_call(thread, roles, call);
}
