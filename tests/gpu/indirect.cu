/*
 * indirect SCENARIO: GPU work that no ordinary launch of the program's stands for.
 *
 * Built with -rdc=true it is from_device, which has the scenarios that launch from the GPU. Merely
 * loading such code marks a program's time as unseen.
 */
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define SITE static __attribute__((noinline))
#define CHECK(call) check(call, #call)
#define MANAGED_BYTES (8 << 20)

static void check(cudaError_t result, const char *call)
{
	if (result != cudaSuccess) {
		fprintf(stderr, "indirect: %s: %s\n", call, cudaGetErrorString(result));
		exit(1);
	}
}

__global__ void tick()
{
}

#ifdef __CUDACC_RDC__
/* Runs for 20 ms. */
__global__ void child()
{
	unsigned long long start, now;

	asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
	do
		asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
	while (now - start < 20000000);
}

__global__ void parent()
{
	child<<<1, 1>>>();
}

__global__ void start_graph(cudaGraphExec_t exec)
{
	cudaGraphLaunch(exec, cudaStreamGraphFireAndForget);
}

SITE void dynamic_parallelism()
{
	parent<<<1, 1>>>();
	tick<<<1, 1>>>();
}

SITE void device_graph()
{
	cudaGraphExec_t inner, outer;
	cudaStream_t stream;
	cudaGraph_t graph;

	CHECK(cudaStreamCreate(&stream));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	child<<<1, 1, 0, stream>>>();
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&inner, graph, cudaGraphInstantiateFlagDeviceLaunch));
	CHECK(cudaGraphUpload(inner, stream));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	start_graph<<<1, 1, 0, stream>>>(inner);
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&outer, graph));
	CHECK(cudaGraphLaunch(outer, stream));
	tick<<<1, 1, 0, stream>>>();
}
#endif

__global__ void touch(char *memory)
{
	memory[blockIdx.x * 4096]++;
}

/* The memory moves to the GPU and back. */
SITE void managed()
{
	char *memory;

	CHECK(cudaMallocManaged(&memory, MANAGED_BYTES));
	memset(memory, 1, MANAGED_BYTES);
	touch<<<MANAGED_BYTES / 4096, 1>>>(memory);
	CHECK(cudaDeviceSynchronize());
	memset(memory, 1, MANAGED_BYTES);
}

/* None of these gives the GPU work, but for the one tick. */
SITE void no_work()
{
	char from[8] = "", to[8], *memory;

	CHECK(cudaMalloc(&memory, 8));
	CHECK(cudaMemcpy(memory, from, 0, cudaMemcpyHostToDevice));
	CHECK(cudaMemsetAsync(memory, 0, 0));
	CHECK(cudaMemcpy(to, from, sizeof(to), cudaMemcpyHostToHost));
	CHECK(cudaMemcpy(to, from, sizeof(to), cudaMemcpyDefault));
	tick<<<1, 5000>>>();
	cudaGetLastError();
	tick<<<1, 1>>>();
}

SITE void older_handler()
{
	tick<<<1, 1>>>();
	printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}

SITE void late()
{
	atexit(older_handler);
	tick<<<1, 1>>>();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)();
	} scenarios[] = {
#ifdef __CUDACC_RDC__
		{ "dynamic-parallelism", dynamic_parallelism },
		{ "device-graph", device_graph },
#endif
		{ "managed", managed },
		{ "no-work", no_work },
		{ "late", late }
	};

	for (const auto &scenario : scenarios) {
		if (argc == 2 && !strcmp(argv[1], scenario.name)) {
			scenario.run();
			CHECK(cudaDeviceSynchronize());
			return 0;
		}
	}
	fputs("indirect: name a scenario\n", stderr);
	return 2;
}
