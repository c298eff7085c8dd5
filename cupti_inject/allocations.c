/*
 * PyTorch takes large segments from the driver and cuts its tensors from them. It tells its own
 * profiler of each tensor through two functions of libc10, which are interposed. Its segments are
 * then left out. So is what cuBLAS or NCCL take under it, which is reported apart, so that the peak
 * of a PyTorch program is the one that PyTorch itself gives.
 */
#include "cupti_inject/allocations.h"

#include <cupti.h>
#include <dlfcn.h>
#include <string.h>

#include "cupti_inject/activity.h"
#include "cupti_inject/definitions.h"
#include "cupti_inject/interpose.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/memory.h"
#include "cupti_inject/stacks.h"
#include "guest/modules.h"

#define TORCH_DEVICE_CUDA 1

static bool has_tensors; /* guarded by the journal's lock */

/* A c10::Device. */
struct torch_device {
	int8_t type, index;
};

static void (*report_to_profiler)(void *address, int64_t size, size_t allocated, size_t reserved,
				  struct torch_device device);
static void (*report_refusal_to_profiler)(int64_t size, size_t allocated, size_t reserved,
					  struct torch_device device);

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
		memory_add_tensor((struct tensor_change){ (uintptr_t)address, size, allocated,
							  stack, (uint8_t)device.index });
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
		memory_refuse((uint8_t)device.index, stacks_take_python(thread), (uint64_t)size);
		journal_unlock();
		journal_flush(0);
	}
	report_refusal_to_profiler(size, allocated, reserved, device);
}

void allocations_attach(void)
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

enum memory_call allocations_call_of(const char *api)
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

	if (kind == MEMORY_CREATE && create->prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
		return;
	if (kind == MEMORY_CREATE)
		device = (uint32_t)create->prop->location.id;
	else
		cupti.cuptiGetDeviceId(call->context, &device);
	if (kind == MEMORY_ALLOCATE_PITCHED)
		block.bytes = (result ? pitched->WidthInBytes : *pitched->pPitch) * pitched->Height;
	if (device >= MEMORY_MAX_DEVICES || !block.bytes)
		return;
	block.device = (uint8_t)device;

	journal_lock();
	block.stack = stacks_take(thread);
	block.owner = owner_of(&thread->native, kind);
	/* PyTorch's allocator frees what it has cached and tries again, and then tells us. */
	if (!result)
		memory_add(*plain->dptr, block);
	else if (block.owner != OWNER_TENSOR_ALLOCATOR)
		memory_refuse(device, block.stack, block.bytes);
	journal_unlock();
	if (result)
		journal_flush(0);
	else if (block.is_managed)
		activity_trace_migrations();
}

/* A handle is often released as soon as it is mapped, so from then on its address stands for it. */
static void on_map(const cuMemMap_params *map)
{
	memory_move(map->handle, map->ptr);
}

static void on_unmap(const cuMemUnmap_params *unmap)
{
	for (uint64_t done = 0, bytes = 1; bytes && done < unmap->size; done += bytes)
		bytes = memory_remove(unmap->ptr + done);
}

/* Memory is given up as a call starts, since another thread may get its address before it ends. */
void allocations_on_call(struct thread *thread, enum memory_call kind,
			 const CUpti_CallbackData *call)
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
	if (kind == MEMORY_FREE)
		memory_remove(((const cuMemFree_v2_params *)call->functionParams)->dptr);
	else if (kind == MEMORY_UNMAP)
		on_unmap(call->functionParams);
	else if (!result)
		on_map(call->functionParams);
	journal_unlock();
}

void allocations_on_context_destroyed(CUcontext context)
{
	uint32_t device;

	if (cupti.cuptiGetDeviceId(context, &device) != CUPTI_SUCCESS)
		return;
	journal_lock();
	memory_end_context(device);
	journal_unlock();
}
