#include "tests/standin/driver.h"

#include <cupti.h>
#include <dlfcn.h>
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

#define MICROSECOND 1000
#define GRAPH_ID 7
#define TERABYTE (1ull << 40)
#define SECOND 1000000000

void (*standin_tracer)(const struct standin_call *call);

static _Atomic uint32_t next_correlation = 1;
static _Atomic uint64_t busy_until_ns;

uint64_t standin_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND + now.tv_nsec;
}

/* The library is a guest, and may not change errno. */
static void check_errno(const char *where)
{
	if (errno != EDOM) {
		fprintf(stderr, "stand-in: %s changed errno to %d\n", where, errno);
		abort();
	}
}

void standin_init(void)
{
	const char *path = getenv("CUDA_INJECTION64_PATH");
	void *library = path ? dlopen(path, RTLD_LAZY) : NULL;
	int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;

	if (!path)
		return;
	errno = EDOM;
	if (!initialize || initialize() != 1) {
		fprintf(stderr, "stand-in: %s did not start: %s\n", path, dlerror());
		abort();
	}
	check_errno("InitializeInjection");
}

void standin_set_next_correlation(uint32_t correlation)
{
	next_correlation = correlation;
}

void standin_submit(struct standin_call call)
{
	uint64_t now_ns = standin_now_ns(), free_ns = busy_until_ns;

	do
		call.start_ns = free_ns > now_ns ? free_ns : now_ns;
	while (!atomic_compare_exchange_weak(&busy_until_ns, &free_ns,
					     call.start_ns + call.count * call.duration_ns));
	call.correlation = next_correlation++;
	errno = EDOM;
	if (standin_tracer)
		standin_tracer(&call);
	check_errno(call.api);
}

void standin_launch(const char *name, uint64_t duration_ns)
{
	standin_submit((struct standin_call){
		.api = "cuLaunchKernel", .count = 1, .name = name, .duration_ns = duration_ns });
}

void standin_launch_distinct(long count)
{
	for (long i = 0; i < count; i++) {
		char name[200];

		snprintf(name, sizeof(name), "step %0190ld", i);
		nvtxRangePushA(name);
		standin_launch("distinct", 10);
		nvtxRangePop();
	}
}

static void in_coroutine(void)
{
	standin_launch("switched", MICROSECOND);
}

void standin_launch_in_coroutine(void)
{
	static char stack[1 << 20];
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, in_coroutine, 0);
	swapcontext(&caller, &coroutine);
}

void standin_graph(const char *name, unsigned nodes)
{
	standin_submit((struct standin_call){ .api = "cuGraphLaunch",
					      .count = nodes,
					      .graph = GRAPH_ID,
					      .name = name,
					      .duration_ns = MICROSECOND });
}

void standin_memcpy(uint64_t bytes, int direction)
{
	standin_submit((struct standin_call){ .api = "cuMemcpyAsync",
					      .kind = STANDIN_MEMCPY,
					      .count = 1,
					      .duration_ns = MICROSECOND,
					      .bytes = bytes,
					      .direction = direction });
}

void standin_memset(uint64_t bytes)
{
	standin_submit((struct standin_call){ .api = "cuMemsetD8Async",
					      .kind = STANDIN_MEMSET,
					      .count = 1,
					      .duration_ns = MICROSECOND,
					      .bytes = bytes });
}

void standin_synchronize(void)
{
	uint64_t end_ns = busy_until_ns;
	struct timespec end = { end_ns / SECOND, end_ns % SECOND };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
		;
}

void standin_wait(void)
{
	standin_submit((struct standin_call){ .api = "cuCtxSynchronize", .blocks = true });
}

uint64_t standin_allocate(uint64_t bytes)
{
	static _Atomic uint64_t next_address = TERABYTE;
	CUdeviceptr address = bytes < TERABYTE ? atomic_fetch_add(&next_address, bytes) : 0;

	standin_submit((struct standin_call){
		.api = "cuMemAlloc_v2",
		.parameters = &(cuMemAlloc_v2_params){ &address, bytes },
		.result = address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY });
	return address;
}

void standin_free(uint64_t address)
{
	standin_submit((struct standin_call){ .api = "cuMemFree_v2",
					      .parameters = &(cuMemFree_v2_params){ address } });
}

enum stage { STAGE_APART, STAGE_LAUNCHER_IS_HERE, STAGE_AWAITED, STAGE_LAUNCHED };

static _Atomic enum stage stage;

static void await_stage(enum stage wanted)
{
	while (stage != wanted)
		sched_yield();
}

void standin_launch_when_awaited(void)
{
	stage = STAGE_LAUNCHER_IS_HERE;
	await_stage(STAGE_AWAITED);
	standin_launch("awaited", MICROSECOND);
	stage = STAGE_LAUNCHED;
}

void standin_await_launcher(void)
{
	await_stage(STAGE_LAUNCHER_IS_HERE);
}

void standin_await_launch(void)
{
	stage = STAGE_AWAITED;
	await_stage(STAGE_LAUNCHED);
}
