/* allocations.h - tells memory.c of PyTorch's tensors and of the driver's allocations. */
#pragma once

#include <cupti_callbacks.h>

#include "cupti_inject/thread.h"

/* What a driver call does to memory. */
enum memory_call {
	MEMORY_NONE,
	MEMORY_ALLOCATE,
	MEMORY_ALLOCATE_ASYNC,
	MEMORY_ALLOCATE_PITCHED,
	MEMORY_ALLOCATE_MANAGED,
	MEMORY_CREATE,
	MEMORY_MAP,
	MEMORY_UNMAP,
	MEMORY_FREE,
};

enum memory_call allocations_call_of(const char *api);

/* For both the entry and the exit of such a call. */
void allocations_on_call(struct thread *thread, enum memory_call kind,
			 const CUpti_CallbackData *call);

void allocations_on_context_destroyed(CUcontext context);

/* Starts to follow the PyTorch that is loaded, if there is one and that has not been done. */
void allocations_attach(void);
