/* memory.h - who holds the GPU's memory: tensors in PyTorch's allocator, and plain allocations. */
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

enum memory_call memory_call_of(const char *api);

/* For both the entry and the exit of such a call. */
void memory_on_call(struct thread *thread, enum memory_call kind, const CUpti_CallbackData *call);

void memory_on_context_destroyed(CUcontext context);

/* Starts to follow the PyTorch that is loaded, if there is one and that has not been done. */
void memory_attach(void);

/* These need the journal's lock. */

/* Adds what has been allocated since the last time, and each list that the file does not have. */
void memory_report(void);

/* The stack that allocated the unified memory at @address, or 0. */
uint32_t memory_managed_stack(uint64_t address);

/* See definitions_add_holder(). */
void memory_keep_stacks(void);
