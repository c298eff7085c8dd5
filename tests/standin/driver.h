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

/* Launches from a coroutine whose stack is static: above those of threads that start later. */
void standin_launch_in_coroutine(void);

/* Replays a graph of @nodes kernels, each 1 us long. */
void standin_graph(const char *name, unsigned nodes);

/* @direction is a CUpti_ActivityMemcpyKind. */
void standin_memcpy(uint64_t bytes, int direction);
void standin_memset(uint64_t bytes);

/* Waits for all work to finish. */
void standin_synchronize(void);

/*
 * A meeting of two threads. One calls the first function. The other calls the second, which waits
 * for that, and then the third, which lets the launch happen and waits until it has.
 */
void standin_launch_when_awaited(void);
void standin_await_launcher(void);
void standin_await_launch(void);

enum standin_kind { STANDIN_KERNEL, STANDIN_MEMCPY, STANDIN_MEMSET };

/* One call of the driver. */
struct standin_call {
	const char *api;
	enum standin_kind kind;
	unsigned count; /* of kernels or transfers. Above 1 they are a graph's */
	const char *name;
	uint64_t duration_ns;
	uint64_t bytes;
	int direction;
	uint32_t device;
	enum { STANDIN_TIMED, STANDIN_UNTIMED, STANDIN_DROPPED } fate;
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
