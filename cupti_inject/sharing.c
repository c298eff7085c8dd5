/*
 * CUPTI has one subscriber, one pair of buffer callbacks and one clock, so a second profiler in the
 * process either fails or takes them from the first. This file stands between that profiler, the
 * "client", and CUPTI. The client's settings are only noted. CUPTI keeps ours, and is asked for
 * whatever either side wants. Callbacks are then passed on, and records are copied to the client's
 * buffers with their times on the client's clock.
 */
#include "cupti_inject/sharing.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "cupti_inject/activity.h"
#include "cupti_inject/calls.h"
#include "cupti_inject/interpose.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/work.h"

#define KIND_LIMIT 128
#define CLOCK_TRIES 5
#define PROTON_NAME "/libproton."

/* CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, which the headers of early CUDA 12 lack. */
#define ATTRIBUTE_PER_THREAD_BUFFER 9

/* CUPTI_ACTIVITY_KIND_CUDA_EVENT has a time from CUDA 12.8 on, at this offset. */
#define EVENT_TIME_OFFSET 32

/* One moment on both clocks. */
struct moment {
	uint64_t our_ns, theirs;
};

/* Work is always traced, so the client gets that of the launches made while it asked for it. */
struct wanted_kind {
	bool is_enabled, was_enabled;
	uint32_t after, until; /* correlation ids */
};

static _Atomic(CUpti_CallbackFunc) client_callback;
static void *_Atomic client_data;
static atomic_bool wants_callback[CALLBACK_DOMAIN_LIMIT][CALLBACK_ID_LIMIT];

/* Recursive, since the client's callbacks may call CUPTI. It guards @client. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct {
	CUpti_BuffersCallbackRequestFunc request;
	CUpti_BuffersCallbackCompleteFunc complete;
	uint8_t *buffer;
	size_t size, used, max_records, records;
	struct wanted_kind kinds[KIND_LIMIT];
	bool wants_serial_kernels;
	CUpti_TimestampCallbackFunc clock; /* NULL for CUPTI's default */
	struct moment clock_set;
} client;

static CUptiResult subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
			     void *data)
{
	if (!handle || !callback)
		return CUPTI_ERROR_INVALID_PARAMETER;
	if (client_callback)
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	client_data = data;
	client_callback = callback;
	*handle = cupti.subscriber;
	return CUPTI_SUCCESS;
}

static CUptiResult subscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
				void *data, void *names)
{
	(void)names;
	return subscribe(handle, callback, data);
}

/*
 * A callback that is no longer wanted stays on in CUPTI, and is only not passed on. With
 * CUPTI 13.0, ours stopped too when Proton had turned off its own.
 */
static CUptiResult enable_callback(uint32_t enable, CUpti_SubscriberHandle handle,
				   CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
	CUptiResult result = CUPTI_SUCCESS;

	if (domain >= CALLBACK_DOMAIN_LIMIT || id >= CALLBACK_ID_LIMIT || !client_callback)
		return CUPTI_ERROR_INVALID_PARAMETER;
	if (enable && !cupti.is_watched[domain][id] && !wants_callback[domain][id])
		result = cupti.cuptiEnableCallback(1, handle, domain, id);
	wants_callback[domain][id] = enable && result == CUPTI_SUCCESS;
	return result;
}

static CUptiResult enable_domain(uint32_t enable, CUpti_SubscriberHandle handle,
				 CUpti_CallbackDomain domain)
{
	if (domain >= CALLBACK_DOMAIN_LIMIT || !client_callback)
		return CUPTI_ERROR_INVALID_PARAMETER;
	for (CUpti_CallbackId id = 1; id < CALLBACK_ID_LIMIT; id++)
		enable_callback(enable, handle, domain, id);
	return CUPTI_SUCCESS;
}

static CUptiResult enable_all_domains(uint32_t enable, CUpti_SubscriberHandle handle)
{
	for (CUpti_CallbackDomain domain = 1; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
		enable_domain(enable, handle, domain);
	return client_callback ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

static CUptiResult unsubscribe(CUpti_SubscriberHandle handle)
{
	CUptiResult result = enable_all_domains(0, handle);

	client_callback = NULL;
	return result;
}

void sharing_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	CUpti_CallbackFunc callback = atomic_load_explicit(&client_callback, memory_order_acquire);

	if (callback && wants_callback[domain][id])
		callback(client_data, domain, id, data);
}

static uint64_t client_time(void)
{
	return client.clock ? client.clock() : clock_ns(CLOCK_REALTIME);
}

/* The try that took least is the one that was not interrupted. */
static struct moment read_both_clocks(void)
{
	uint64_t least_ns = UINT64_MAX;
	struct moment best = { 0 };

	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t before_ns = now_ns(), theirs = client_time();
		uint64_t took_ns = now_ns() - before_ns;

		if (took_ns < least_ns) {
			least_ns = took_ns;
			best = (struct moment){ before_ns + took_ns / 2, theirs };
		}
	}
	return best;
}

static CUptiResult set_clock(CUpti_TimestampCallbackFunc clock)
{
	if (!clock)
		return CUPTI_ERROR_INVALID_PARAMETER;
	pthread_mutex_lock(&lock);
	client.clock = clock;
	client.clock_set = read_both_clocks();
	pthread_mutex_unlock(&lock);
	return CUPTI_SUCCESS;
}

static CUptiResult get_timestamp(uint64_t *time)
{
	if (!time)
		return CUPTI_ERROR_INVALID_PARAMETER;
	*time = client_time();
	return CUPTI_SUCCESS;
}

/* PyTorch's clock counts the processor's cycles, so the rate is measured too. */
static void convert_time(uint8_t *field, struct moment now)
{
	struct moment then = client.clock_set;
	double rate =
		client.clock && now.our_ns > then.our_ns
			? (double)(now.theirs - then.theirs) / (double)(now.our_ns - then.our_ns)
			: 1;
	uint64_t time;

	memcpy(&time, field, sizeof(time));
	if (time)
		time = now.theirs +
		       (uint64_t)(int64_t)((double)(int64_t)(time - now.our_ns) * rate);
	memcpy(field, &time, sizeof(time));
}

#define AT(type, field) offsetof(CUpti_Activity##type, field)
#define START_AND_END(type) AT(type, start), AT(type, end)

static void convert_times(uint8_t *record, size_t size, CUpti_ActivityKind kind, struct moment now)
{
	static const uint8_t offsets[KIND_LIMIT][5] = {
		[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = { START_AND_END(Kernel9),
							    AT(Kernel9, completed),
							    AT(Kernel9, queued),
							    AT(Kernel9, submitted) },
		[CUPTI_ACTIVITY_KIND_MEMCPY] = { START_AND_END(Memcpy5) },
		[CUPTI_ACTIVITY_KIND_MEMCPY2] = { START_AND_END(MemcpyPtoP4) },
		[CUPTI_ACTIVITY_KIND_MEMSET] = { START_AND_END(Memset4) },
		[CUPTI_ACTIVITY_KIND_DRIVER] = { START_AND_END(API) },
		[CUPTI_ACTIVITY_KIND_RUNTIME] = { START_AND_END(API) },
		[CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API] = { START_AND_END(API) },
		[CUPTI_ACTIVITY_KIND_OVERHEAD] = { START_AND_END(Overhead) },
		[CUPTI_ACTIVITY_KIND_SYNCHRONIZATION] = { START_AND_END(Synchronization) },
		[CUPTI_ACTIVITY_KIND_CUDA_EVENT] = { EVENT_TIME_OFFSET },
		[CUPTI_ACTIVITY_KIND_CDP_KERNEL] = { START_AND_END(CdpKernel) },
		[CUPTI_ACTIVITY_KIND_GRAPH_TRACE] = { START_AND_END(GraphTrace) },
		[CUPTI_ACTIVITY_KIND_JIT] = { START_AND_END(Jit) },
		[CUPTI_ACTIVITY_KIND_MEMORY] = { START_AND_END(Memory) },
		[CUPTI_ACTIVITY_KIND_MEMORY2] = { AT(Memory3, timestamp) },
		[CUPTI_ACTIVITY_KIND_MEMORY_POOL] = { AT(MemoryPool2, timestamp) },
		[CUPTI_ACTIVITY_KIND_MARKER] = { AT(Marker2, timestamp) },
		[CUPTI_ACTIVITY_KIND_ENVIRONMENT] = { AT(Environment, timestamp) },
		[CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER] = { START_AND_END(
			UnifiedMemoryCounter2) },
	};

	for (size_t i = 0; i < COUNT_OF(offsets[0]); i++)
		if (offsets[kind][i] && offsets[kind][i] + sizeof(uint64_t) <= size)
			convert_time(record + offsets[kind][i], now);
}

static void request_buffer(void)
{
	if (client.buffer || !client.request)
		return;
	client.size = client.used = client.max_records = client.records = 0;
	client.request(&client.buffer, &client.size, &client.max_records);
}

static void complete_buffer(void)
{
	uint8_t *buffer = client.buffer;

	client.buffer = NULL;
	if (buffer)
		client.complete(NULL, 0, buffer, client.size, client.used);
}

static bool is_wanted(const CUpti_Activity *activity)
{
	const struct wanted_kind *kind = &client.kinds[activity->kind];
	uint32_t correlation;

	if (!kind->was_enabled || !work_correlation(activity, &correlation))
		return kind->was_enabled;
	return (int32_t)(correlation - kind->after) > 0 &&
	       (kind->is_enabled || (int32_t)(correlation - kind->until) <= 0);
}

static void copy_record(const CUpti_Activity *activity, size_t size, struct moment now)
{
	CUpti_Activity *copy;

	if (client.used + size > client.size ||
	    (client.max_records && client.records == client.max_records))
		complete_buffer();
	request_buffer();
	if (!client.buffer || client.used + size > client.size)
		return;
	copy = memcpy(client.buffer + client.used, activity, size);
	convert_times((uint8_t *)copy, size, activity->kind, now);
	if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && client.wants_serial_kernels)
		copy->kind = CUPTI_ACTIVITY_KIND_KERNEL;
	client.used += size;
	client.records++;
}

void sharing_on_records(uint8_t *bytes, size_t used)
{
	CUpti_Activity *next = NULL;

	pthread_mutex_lock(&lock);
	if (client.request) {
		struct moment now = read_both_clocks();

		/* Only the start of the next record tells the size of one. */
		for (bool has_next = activity_next_record(bytes, used, &next); has_next;) {
			const CUpti_Activity *activity = next;
			const uint8_t *end;

			has_next = activity_next_record(bytes, used, &next);
			end = has_next ? (const uint8_t *)next : bytes + used;
			if (activity->kind < KIND_LIMIT && is_wanted(activity))
				copy_record(activity, (size_t)(end - (const uint8_t *)activity),
					    now);
		}
	}
	pthread_mutex_unlock(&lock);
}

/* PyTorch does not flush unless it has a buffer out, so one is held whenever records may come. */
static void hold_buffer_if_tracing(void)
{
	for (size_t kind = 0; kind < KIND_LIMIT; kind++)
		if (client.kinds[kind].is_enabled)
			request_buffer();
}

static CUptiResult register_buffers(CUpti_BuffersCallbackRequestFunc request,
				    CUpti_BuffersCallbackCompleteFunc complete)
{
	if (!request || !complete)
		return CUPTI_ERROR_INVALID_PARAMETER;
	pthread_mutex_lock(&lock);
	if (complete != client.complete)
		complete_buffer();
	client.request = request;
	client.complete = complete;
	hold_buffer_if_tracing();
	pthread_mutex_unlock(&lock);
	return CUPTI_SUCCESS;
}

static CUptiResult flush(uint32_t flags)
{
	CUptiResult result = activity_flush(flags);

	pthread_mutex_lock(&lock);
	complete_buffer();
	hold_buffer_if_tracing();
	pthread_mutex_unlock(&lock);
	return result;
}

/* CUPTI cannot trace kernels in both ways at once. The records are the same. */
static CUpti_ActivityKind traced_as(CUpti_ActivityKind kind)
{
	return kind == CUPTI_ACTIVITY_KIND_KERNEL ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : kind;
}

static CUptiResult enable_kind(CUpti_ActivityKind asked)
{
	CUpti_ActivityKind kind = traced_as(asked);
	struct wanted_kind before;
	CUptiResult result;

	if (kind >= KIND_LIMIT)
		return CUPTI_ERROR_INVALID_KIND;
	pthread_mutex_lock(&lock);
	before = client.kinds[kind];
	if (!before.is_enabled)
		client.kinds[kind] =
			(struct wanted_kind){ true, true, calls_last_correlation(), 0 };
	if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		client.wants_serial_kernels = kind != asked;
	pthread_mutex_unlock(&lock);

	result = cupti.cuptiActivityEnable(kind);

	pthread_mutex_lock(&lock);
	if (result != CUPTI_SUCCESS)
		client.kinds[kind] = before;
	hold_buffer_if_tracing();
	pthread_mutex_unlock(&lock);
	return result;
}

static CUptiResult disable_kind(CUpti_ActivityKind asked)
{
	CUpti_ActivityKind kind = traced_as(asked);
	bool was_enabled;

	if (kind >= KIND_LIMIT)
		return CUPTI_ERROR_INVALID_KIND;
	pthread_mutex_lock(&lock);
	was_enabled = client.kinds[kind].is_enabled;
	if (was_enabled)
		client.kinds[kind].until = calls_last_correlation();
	client.kinds[kind].is_enabled = false;
	pthread_mutex_unlock(&lock);
	return was_enabled && !activity_is_traced(kind) ? cupti.cuptiActivityDisable(kind)
							: CUPTI_SUCCESS;
}

/* These two are about the buffers, which are ours. */
static CUptiResult set_attribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
	if ((int)attribute == ATTRIBUTE_PER_THREAD_BUFFER ||
	    attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER)
		return CUPTI_SUCCESS;
	return cupti.cuptiActivitySetAttribute(attribute, size, value);
}

static CUptiResult finalize(void)
{
	unsubscribe(cupti.subscriber);
	for (CUpti_ActivityKind kind = 0; kind < KIND_LIMIT; kind++)
		disable_kind(kind);
	pthread_mutex_lock(&lock);
	complete_buffer();
	memset(&client, 0, sizeof(client));
	pthread_mutex_unlock(&lock);
	return CUPTI_SUCCESS;
}

/* Proton brings a CUPTI of its own, which would be refused as a second subscriber. It gets ours. */
static void *open_for_proton(const char *path, int flags)
{
	struct link_map *ours;

	if (path && strncmp(basename(path), "libcupti.so", strlen("libcupti.so")) == 0 &&
	    dlinfo(cupti.library, RTLD_DI_LINKMAP, (void *)&ours) == 0)
		path = ours->l_name;
	return dlopen(path, flags);
}

static void share_with_proton(void)
{
	interpose_for(PROTON_NAME, &(struct hook){ .name = "dlopen", open_for_proton });
}

/* Python opens a module by its full path, so it does not matter whom the loader takes for caller.
 */
static void *import_module(const char *path, int flags)
{
	void *module;

	if (!path || !strstr(path, PROTON_NAME))
		return dlopen(path, flags);
	module = dlopen(path, flags);
	if (module)
		share_with_proton();
	return module;
}

void sharing_start(void)
{
	const void *in_python = dlsym(RTLD_DEFAULT, "Py_GetVersion");
	struct hook hooks[] = {
		{ .name = "cuptiSubscribe", subscribe },
		{ .name = "cuptiSubscribe_v2", subscribe_v2 },
		{ .name = "cuptiUnsubscribe", unsubscribe },
		{ .name = "cuptiEnableCallback", enable_callback },
		{ .name = "cuptiEnableDomain", enable_domain },
		{ .name = "cuptiEnableAllDomains", enable_all_domains },
		{ .name = "cuptiActivityRegisterTimestampCallback", set_clock },
		{ .name = "cuptiGetTimestamp", get_timestamp },
		{ .name = "cuptiActivityRegisterCallbacks", register_buffers },
		{ .name = "cuptiActivityFlushAll", flush },
		{ .name = "cuptiActivityEnable", enable_kind },
		{ .name = "cuptiActivityDisable", disable_kind },
		{ .name = "cuptiActivitySetAttribute", set_attribute },
		{ .name = "cuptiFinalize", finalize },
	};

	interpose(cupti.library, hooks, COUNT_OF(hooks));
	share_with_proton();
	if (in_python)
		interpose_at(in_python, &(struct hook){ .name = "dlopen", import_module });
}
