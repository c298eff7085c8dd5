/*
 * driver.h - a stand-in for libcuda, so that the injection library can be tested without a GPU.
 *
 * Like the real driver, it loads CUDA_INJECTION64_PATH, numbers its calls and tells CUPTI of each.
 * Its GPU runs one thing at a time, on paper: work "takes" its duration, after what came before.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* As cuInit(). */
void standin_init(void);

/* Launches one kernel through cuLaunchKernel. @name must last. */
void standin_launch(const char *name, uint64_t duration_ns);

/* Launches @count kernels, each under an NVTX range of its own. */
void standin_launch_distinct(long count);

/* Launches from a coroutine whose stack is static: above those of threads that start later. */
void standin_launch_in_coroutine(void);

/* Replays a graph of @nodes kernels, each 1 us long. */
void standin_graph(const char *name, unsigned nodes);

/* @direction is a CUpti_ActivityMemcpyKind. */
void standin_memcpy(uint64_t bytes, int direction);
void standin_memset(uint64_t bytes);

/* Waits for all work to finish, unseen. */
void standin_synchronize(void);

/* The same through cuCtxSynchronize. */
void standin_wait(void);

/* cuMemAlloc_v2, which fails from a terabyte on and then returns 0, and cuMemFree_v2. */
uint64_t standin_allocate(uint64_t bytes);
void standin_free(uint64_t address);

/*
 * A meeting of two threads. One calls the first function. The other calls the second, which waits
 * for that, and then the third, which lets the launch happen and waits until it has.
 */
void standin_launch_when_awaited(void);
void standin_await_launcher(void);
void standin_await_launch(void);

enum standin_kind { STANDIN_KERNEL, STANDIN_MEMCPY, STANDIN_MEMSET, STANDIN_MIGRATION };

/* A change to a graph's node, whose handle is its first id. */
struct standin_node_event {
	int callback; /* a CUpti_CallbackIdResource, or 0 */
	uint64_t node, original;
	/* What the call does to the node afterwards. */
	uint64_t new_id;
	bool is_replaced;
};

/* One call of the driver. */
struct standin_call {
	const char *api;
	enum standin_kind kind;
	unsigned count; /* of kernels or transfers */
	uint32_t graph; /* that they are nodes 0, 1... of, or 0 */
	const char *name;
	uint64_t duration_ns;
	uint64_t bytes;
	int direction;
	uint32_t device;
	enum { STANDIN_TIMED, STANDIN_UNTIMED, STANDIN_DROPPED } fate;
	bool blocks;	   /* until the GPU is idle */
	bool returns_late; /* after its work has been delivered */
	bool is_pageable;  /* the host's side of a copy */
	uint64_t address;  /* of what migrates */
	const void *parameters;
	int result;
	struct standin_node_event node_event;
	bool has_unreadable_name; /* to raise a signal inside the callback */

	/* Set by the driver. */
	uint32_t correlation;
	uint64_t start_ns;
};

void standin_submit(struct standin_call call);
void standin_set_next_correlation(uint32_t correlation);

/* For the stand-in CUPTI. */
extern void (*standin_tracer)(const struct standin_call *call);
uint64_t standin_now_ns(void);
