/*
 * A training step allocates as often as it launches, so allocations are not written one by one.
 * They are added up by device and stack, in a "site", and the sums are written once a second.
 *
 * The peak is wanted by site as well, and while memory grows every allocation is a new peak. So a
 * new peak only gets a number. A site saves what it held just before it first changes under that
 * number, and one that has not changed still holds what it held at the peak.
 *
 * PyTorch takes large segments from the driver and cuts its tensors from them. It tells its own
 * profiler of each tensor through two functions of libc10, which are interposed. Its segments are
 * then left out. So is what cuBLAS or NCCL take under it, which is reported apart, so that the peak
 * of a PyTorch program is the one that PyTorch itself gives. Tensors come and go too often to pay
 * for a cache miss in each table, so they are queued, and counted a batch at a time.
 */
#include "cupti_inject/memory.h"

#include <cupti.h>
#include <dlfcn.h>
#include <string.h>

#include "cupti_inject/activity.h"
#include "cupti_inject/definitions.h"
#include "cupti_inject/interpose.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/stacks.h"
#include "cupti_inject/table.h"
#include "guest/modules.h"

#define MAX_DEVICES 128
#define TORCH_DEVICE_CUDA 1
#define QUEUE_TENSORS 2048
#define PREFETCHED_TENSORS 8

enum owner { OWNER_PROGRAM, OWNER_TENSOR, OWNER_LIBRARY, OWNER_TENSOR_ALLOCATOR };

struct amount {
	uint64_t blocks, bytes;
};

struct block {
	uint64_t bytes;
	uint32_t stack;
	uint8_t device;
	uint8_t owner;
	bool is_managed;
};

struct site {
	struct amount alive, at_peak, at_refusal, unreported;
	uint64_t peak_number; /* that @at_peak is of */
};

static struct device {
	uint64_t bytes, tensor_bytes, library_bytes;
	uint64_t peak_bytes, peak_number, library_peak_bytes;
	uint64_t peak_ns; /* by when it had been reached */
	uint64_t refusal_ns;
	bool has_unreported, has_new_peak, has_new_refusal, has_new_library_peak;
} devices[MAX_DEVICES];

/* A tensor that was made, or with a negative size one that was freed. */
struct tensor_change {
	uint64_t address;
	int64_t size;
	uint64_t allocated; /* on its device, afterwards */
	uint32_t stack;
	uint8_t device;
};

/* All is guarded by the journal's lock. */
static struct tensor_change queue[QUEUE_TENSORS];
static size_t queue_length;
static struct table blocks = TABLE_OF(struct block); /* by address, or by handle until mapped */
static struct table sites = TABLE_OF(struct site);
static struct table managed_sizes = TABLE_OF(uint64_t); /* by address */
static bool has_tensors;

/* A c10::Device. */
struct torch_device {
	int8_t type, index;
};

static void (*report_to_profiler)(void *address, int64_t size, size_t allocated, size_t reserved,
				  struct torch_device device);
static void (*report_refusal_to_profiler)(int64_t size, size_t allocated, size_t reserved,
					  struct torch_device device);

static uint64_t site_key(uint32_t device, uint32_t stack)
{
	return (uint64_t)(device + 1) << 32 | stack;
}

static uint32_t device_in(uint64_t key)
{
	return (uint32_t)(key >> 32) - 1;
}

static void save_peak(struct site *site, const struct device *device)
{
	if (site->peak_number != device->peak_number)
		site->at_peak = site->alive;
	site->peak_number = device->peak_number;
}

static void add(struct amount *sum, struct amount part)
{
	sum->blocks += part.blocks;
	sum->bytes += part.bytes;
}

/* A negative change wraps. */
static struct site *change_site(uint32_t number, uint32_t stack, struct amount change)
{
	struct site *site = table_put(&sites, site_key(number, stack));
	struct device *device = &devices[number];

	if (!site)
		return NULL;
	save_peak(site, device);
	add(&site->alive, change);
	device->bytes += change.bytes;
	if (device->bytes > device->peak_bytes) {
		device->peak_bytes = device->bytes;
		device->peak_number++;
		device->has_new_peak = true;
	}
	return site;
}

static void uncount(const struct block *block)
{
	struct device *device = &devices[block->device];

	if (block->owner == OWNER_LIBRARY)
		device->library_bytes -= block->bytes;
	else
		change_site(block->device, block->stack, (struct amount){ -1ul, -block->bytes });
	if (block->owner == OWNER_TENSOR)
		device->tensor_bytes -= block->bytes;
}

/* Returns the size of the block, or 0 if there was none. */
static uint64_t remove_block(uint64_t address)
{
	struct block *block = table_get(&blocks, address);
	uint64_t bytes = block ? block->bytes : 0, *size;

	if (!block)
		return 0;
	if (block->is_managed && (size = table_get(&managed_sizes, address)))
		table_remove(&managed_sizes, size);
	uncount(block);
	table_remove(&blocks, block);
	return bytes;
}

static void add_block(uint64_t address, struct block block)
{
	struct amount amount = { 1, block.bytes };
	struct device *device = &devices[block.device];
	struct block *slot = table_put(&blocks, address);
	struct site *site;

	if (!slot)
		return;
	if (slot->bytes)
		uncount(slot);
	*slot = block;
	if (block.owner == OWNER_TENSOR)
		device->tensor_bytes += block.bytes;
	if (block.owner == OWNER_LIBRARY) {
		device->library_bytes += block.bytes;
		if (device->library_bytes > device->library_peak_bytes) {
			device->library_peak_bytes = device->library_bytes;
			device->has_new_library_peak = true;
		}
		amount = (struct amount){ 0 };
	}
	site = change_site(block.device, block.stack, amount);
	if (site)
		add(&site->unreported, (struct amount){ 1, block.bytes });
	device->has_unreported = true;
}

/* Tensors from before the first one that was seen are held by no known stack. */
static void match_tensor_bytes(uint32_t number, uint64_t bytes)
{
	uint64_t unseen = bytes - devices[number].tensor_bytes;
	const struct site *unknown;

	if (!unseen)
		return;
	unknown = table_get(&sites, site_key(number, 0));
	if ((int64_t)unseen < 0 && -unseen > (unknown ? unknown->alive.bytes : 0))
		return;
	change_site(number, 0, (struct amount){ 0, unseen });
	devices[number].tensor_bytes = bytes;
}

static void count_tensor(const struct tensor_change *change)
{
	uint64_t bytes = (uint64_t)change->size;

	if (change->size > 0) {
		match_tensor_bytes(change->device, change->allocated - bytes);
		add_block(change->address, (struct block){ bytes, change->stack, change->device,
							   OWNER_TENSOR, false });
	} else if (!remove_block(change->address)) {
		match_tensor_bytes(change->device, change->allocated);
	}
}

/* Comes before any other change to the blocks or the sites, and before they are listed. */
static void count_queued_tensors(void)
{
	for (size_t i = 0; i < queue_length; i++) {
		if (i + PREFETCHED_TENSORS < queue_length)
			table_prefetch(&blocks, queue[i + PREFETCHED_TENSORS].address);
		count_tensor(&queue[i]);
	}
	queue_length = 0;
}

static bool save_at_refusal(uint64_t key, void *value, void *device)
{
	struct site *site = value;

	if (&devices[device_in(key)] == device)
		site->at_refusal = site->alive;
	return true;
}

/* It is written at once, since the program may be about to die of it. */
static void record_refusal(uint32_t number, uint32_t stack, uint64_t bytes)
{
	struct device *device = &devices[number];

	count_queued_tensors();
	device->refusal_ns = now_ns();
	device->has_new_refusal = true;
	table_sweep(&sites, save_at_refusal, device);
	definitions_write(stack);
	pack_memory(journal_pack(), RAW_MEMORY_REFUSED, number, device->refusal_ns);
	pack_bytes(journal_pack(), stack, 1, bytes);
	memory_report();
}

static struct thread *thread_for(struct torch_device device)
{
	return device.type == TORCH_DEVICE_CUDA && device.index >= 0 && journal_is_open()
		       ? thread_current()
		       : NULL;
}

/* @size is negative for a tensor that is freed, and @allocated is the total afterwards. */
static void on_tensor(void *address, int64_t size, size_t allocated, size_t reserved,
		      struct torch_device device)
{
	struct thread *thread = thread_for(device);

	if (thread) {
		KEEP_ERRNO;
		uint32_t stack;

		journal_lock();
		has_tensors = true;
		stack = size > 0 ? stacks_take_python(thread) : 0;
		queue[queue_length++] = (struct tensor_change){ (uintptr_t)address, size, allocated,
								stack, (uint8_t)device.index };
		if (queue_length == QUEUE_TENSORS)
			count_queued_tensors();
		__builtin_prefetch(&queue[queue_length + 1], true);
		journal_unlock();
	}
	report_to_profiler(address, size, allocated, reserved, device);
}

static void on_tensor_refused(int64_t size, size_t allocated, size_t reserved,
			      struct torch_device device)
{
	struct thread *thread = thread_for(device);

	if (thread) {
		KEEP_ERRNO;

		journal_lock();
		record_refusal((uint8_t)device.index, stacks_take_python(thread), (uint64_t)size);
		journal_unlock();
		journal_flush(0);
	}
	report_refusal_to_profiler(size, allocated, reserved, device);
}

void memory_attach(void)
{
	static struct hook hooks[] = {
		{ "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", on_tensor,
		  (void **)&report_to_profiler, 0 },
		{ "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", on_tensor_refused,
		  (void **)&report_refusal_to_profiler, 0 },
	};
	static void *library;

	if (library || !(library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD)))
		return;
	interpose(library, hooks, COUNT_OF(hooks));
	if (!report_to_profiler)
		journal_note("GPU memory leaves out tensors: this PyTorch lacks %s", hooks[0].name);
}

/* Without the suffix of the per-thread default stream. */
static bool is_named(const char *api, const char *name)
{
	size_t length = strlen(name);

	return strncmp(api, name, length) == 0 && (!api[length] || !strcmp(api + length, "_ptsz"));
}

enum memory_call memory_call_of(const char *api)
{
	static const struct {
		const char *name;
		enum memory_call kind;
	} calls[] = {
		{ "cuMemAlloc_v2", MEMORY_ALLOCATE },
		{ "cuMemAllocAsync", MEMORY_ALLOCATE_ASYNC },
		{ "cuMemAllocFromPoolAsync", MEMORY_ALLOCATE_ASYNC },
		{ "cuMemAllocPitch_v2", MEMORY_ALLOCATE_PITCHED },
		{ "cuMemAllocManaged", MEMORY_ALLOCATE_MANAGED },
		{ "cuMemCreate", MEMORY_CREATE },
		{ "cuMemMap", MEMORY_MAP },
		{ "cuMemUnmap", MEMORY_UNMAP },
		{ "cuMemFree_v2", MEMORY_FREE },
		{ "cuMemFreeAsync", MEMORY_FREE },
		{ "cuMemRelease", MEMORY_FREE },
	};

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (is_named(api, calls[i].name))
			return calls[i].kind;
	return MEMORY_NONE;
}

/* By the native frames since the last Python one. The stream-ordered backend has no segments. */
static enum owner owner_of(struct trace *trace, enum memory_call kind)
{
	bool is_nccl = false;

	trace_take_above(trace, __builtin_frame_address(0));
	for (size_t i = 0; i < trace->depth; i++) {
		struct module module;

		if (!modules_find(trace->ips[i] - 1, &module))
			continue;
		if (strstr(module.name, "/libc10_cuda."))
			return kind == MEMORY_ALLOCATE_ASYNC ? OWNER_PROGRAM
							     : OWNER_TENSOR_ALLOCATOR;
		/* Under an allocator that was plugged in, PyTorch's own allocations are these. */
		if (strstr(module.name, "/libtorch_cuda"))
			return has_tensors || is_nccl ? OWNER_LIBRARY : OWNER_PROGRAM;
		is_nccl |= strstr(module.name, "/libnccl.") != NULL;
		if (module_holds(&module, cpython_address()))
			break;
	}
	return is_nccl && has_tensors ? OWNER_LIBRARY : OWNER_PROGRAM;
}

static void on_allocation(struct thread *thread, enum memory_call kind,
			  const CUpti_CallbackData *call, CUresult result)
{
	/* Every call but the pitched one starts with these two parameters. */
	const cuMemAlloc_v2_params *plain = call->functionParams;
	const cuMemAllocPitch_v2_params *pitched = call->functionParams;
	const cuMemCreate_params *create = call->functionParams;
	struct block block = { plain->bytesize, .is_managed = kind == MEMORY_ALLOCATE_MANAGED };
	uint32_t device = 0;
	uint64_t *size;

	if (kind == MEMORY_CREATE && create->prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
		return;
	if (kind == MEMORY_CREATE)
		device = (uint32_t)create->prop->location.id;
	else
		cupti.cuptiGetDeviceId(call->context, &device);
	if (kind == MEMORY_ALLOCATE_PITCHED)
		block.bytes = (result ? pitched->WidthInBytes : *pitched->pPitch) * pitched->Height;
	if (device >= MAX_DEVICES || !block.bytes)
		return;
	block.device = (uint8_t)device;

	journal_lock();
	block.stack = stacks_take(thread);
	block.owner = owner_of(&thread->native, kind);
	count_queued_tensors();
	/* PyTorch's allocator frees what it has cached and tries again, and then tells us. */
	if (block.owner != OWNER_TENSOR_ALLOCATOR && result)
		record_refusal(device, block.stack, block.bytes);
	else if (block.owner != OWNER_TENSOR_ALLOCATOR)
		add_block(*plain->dptr, block);
	if (block.is_managed && !result && (size = table_put(&managed_sizes, *plain->dptr)))
		*size = block.bytes;
	journal_unlock();
	if (result)
		journal_flush(0);
	else if (block.is_managed)
		activity_trace_migrations();
}

/* A handle is often released as soon as it is mapped, so from then on its address stands for it. */
static void on_map(const cuMemMap_params *map)
{
	struct block *found = table_get(&blocks, map->handle), block;

	if (!found)
		return;
	block = *found;
	table_remove(&blocks, found);
	found = table_put(&blocks, map->ptr);
	if (found)
		*found = block;
}

static void on_unmap(const cuMemUnmap_params *unmap)
{
	for (uint64_t done = 0, bytes = 1; bytes && done < unmap->size; done += bytes)
		bytes = remove_block(unmap->ptr + done);
}

/* Memory is given up as a call starts, since another thread may get its address before it ends. */
void memory_on_call(struct thread *thread, enum memory_call kind, const CUpti_CallbackData *call)
{
	bool is_release = kind == MEMORY_FREE || kind == MEMORY_UNMAP;
	CUresult result;

	if (is_release != (call->callbackSite == CUPTI_API_ENTER))
		return;
	result = is_release ? CUDA_SUCCESS : *(const CUresult *)call->functionReturnValue;
	if (!is_release && kind != MEMORY_MAP) {
		if (!result || result == CUDA_ERROR_OUT_OF_MEMORY)
			on_allocation(thread, kind, call, result);
		return;
	}
	journal_lock();
	count_queued_tensors();
	if (kind == MEMORY_FREE)
		remove_block(((const cuMemFree_v2_params *)call->functionParams)->dptr);
	else if (kind == MEMORY_UNMAP)
		on_unmap(call->functionParams);
	else if (!result)
		on_map(call->functionParams);
	journal_unlock();
}

static bool outlives_context(uint64_t address, void *value, void *device)
{
	const struct block *block = value;
	bool outlives = block->device != *(const uint32_t *)device || block->owner == OWNER_TENSOR;

	(void)address;
	if (!outlives)
		uncount(block);
	return outlives;
}

void memory_on_context_destroyed(CUcontext context)
{
	uint32_t device;

	if (cupti.cuptiGetDeviceId(context, &device) != CUPTI_SUCCESS)
		return;
	journal_lock();
	count_queued_tensors();
	table_sweep(&blocks, outlives_context, &device);
	journal_unlock();
}

struct address_search {
	uint64_t address, start;
};

static bool find_start(uint64_t start, void *size, void *context)
{
	struct address_search *search = context;

	if (search->address - start < *(const uint64_t *)size)
		search->start = start;
	return true;
}

uint32_t memory_managed_stack(uint64_t address)
{
	static uint64_t last_start;
	struct address_search search = { .address = address };
	uint64_t *size = table_get(&managed_sizes, last_start);
	const struct block *block;

	if (size)
		find_start(last_start, size, &search);
	if (!search.start)
		table_sweep(&managed_sizes, find_start, &search);
	last_start = search.start;
	block = table_get(&blocks, search.start);
	return block ? block->stack : 0;
}

struct listing {
	enum raw_memory list;
	uint32_t device;
};

static bool list_site(uint64_t key, void *value, void *context)
{
	const struct listing *listing = context;
	struct site *site = value;
	struct amount amount = site->at_refusal;

	if (device_in(key) != listing->device)
		return true;
	save_peak(site, &devices[listing->device]);
	if (listing->list == RAW_MEMORY_AT_PEAK) {
		amount = site->at_peak;
	} else if (listing->list == RAW_MEMORY_ALLOCATED) {
		amount = site->unreported;
		site->unreported = (struct amount){ 0 };
	}
	if (amount.bytes) {
		definitions_write((uint32_t)key);
		pack_bytes(journal_pack(), (uint32_t)key, amount.blocks, amount.bytes);
	}
	return true;
}

static void list_sites(enum raw_memory list, uint32_t device, uint64_t time_ns)
{
	pack_memory(journal_pack(), list, device, time_ns);
	table_sweep(&sites, list_site, &(struct listing){ list, device });
}

void memory_report(void)
{
	static uint32_t reported_epoch;
	bool is_new_file = reported_epoch != journal_epoch();
	uint64_t time_ns = now_ns();

	count_queued_tensors();
	reported_epoch = journal_epoch();
	for (uint32_t number = 0; number < MAX_DEVICES; number++) {
		struct device *device = &devices[number];

		if (device->has_new_peak)
			device->peak_ns = time_ns;
		if (device->has_unreported)
			list_sites(RAW_MEMORY_ALLOCATED, number, time_ns);
		if (device->has_new_peak || (is_new_file && device->peak_bytes))
			list_sites(RAW_MEMORY_AT_PEAK, number, device->peak_ns);
		if (device->has_new_refusal || (is_new_file && device->refusal_ns))
			list_sites(RAW_MEMORY_AT_REFUSAL, number, device->refusal_ns);
		if (device->has_new_library_peak || (is_new_file && device->library_peak_bytes)) {
			pack_memory(journal_pack(), RAW_MEMORY_OF_LIBRARIES, number, time_ns);
			pack_bytes(journal_pack(), 0, 0, device->library_peak_bytes);
		}
		device->has_unreported = device->has_new_peak = false;
		device->has_new_refusal = device->has_new_library_peak = false;
	}
}

/* A site whose stack cannot be kept joins the unknown one, so that every sum stays whole. */
static bool keep_site(uint64_t key, void *value, void *unkept)
{
	struct site *site = value, *unknown = (struct site *)unkept + device_in(key);

	save_peak(site, &devices[device_in(key)]);
	if (!(site->alive.bytes | site->at_peak.bytes | site->at_refusal.bytes))
		return false;
	if (!(uint32_t)key || definitions_keep((uint32_t)key))
		return true;
	add(&unknown->alive, site->alive);
	add(&unknown->at_peak, site->at_peak);
	add(&unknown->at_refusal, site->at_refusal);
	return false;
}

static bool keep_block(uint64_t address, void *value, void *unused)
{
	struct block *block = value;

	(void)address, (void)unused;
	block->stack = definitions_keep(block->stack);
	return true;
}

void memory_keep_stacks(void)
{
	static struct site unkept[MAX_DEVICES];

	memory_report();
	memset(unkept, 0, sizeof(unkept));
	table_sweep(&sites, keep_site, unkept);
	table_sweep(&blocks, keep_block, NULL);
	for (uint32_t number = 0; number < MAX_DEVICES; number++) {
		struct site *unknown = devices[number].peak_bytes
					       ? change_site(number, 0, (struct amount){ 0 })
					       : NULL;

		if (unknown) {
			add(&unknown->alive, unkept[number].alive);
			add(&unknown->at_peak, unkept[number].at_peak);
			add(&unknown->at_refusal, unkept[number].at_refusal);
		}
	}
}
