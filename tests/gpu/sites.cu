// sites [reset | ahead | kill | graphs | many COUNT]
// Launches a known amount of work from each of several functions, in every way that CUDA has.
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <unistd.h>

#define SITE extern "C" __attribute__((noinline))
#define CHECK(call) check((int)(call), #call)

static const size_t BYTES = 1 << 20;
static const unsigned long long MILLISECOND = 1000000;

static void check(int result, const char *call)
{
	if (result != 0) {
		fprintf(stderr, "%s: error %d\n", call, result);
		exit(1);
	}
}

__global__ void tick()
{
}

__global__ void graph_node()
{
}

__device__ unsigned long long gpu_ns()
{
	unsigned long long now;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	return now;
}

// If given @finished, counts itself there, where the host can see it without asking CUDA.
__global__ void spin(unsigned long long ns, volatile int *finished)
{
	for (unsigned long long start = gpu_ns(); gpu_ns() - start < ns;)
		;
	if (finished)
		*finished = *finished + 1;
}

SITE void shared_site(int count)
{
	for (int i = 0; i < count; i++)
		tick<<<1, 32>>>();
	CHECK(cudaGetLastError());
}

SITE void first_caller()
{
	shared_site(100);
}

SITE void second_caller()
{
	shared_site(37);
}

SITE void in_thread()
{
	for (int i = 0; i < 250; i++)
		tick<<<1, 32, 0, cudaStreamPerThread>>>();
	CHECK(cudaStreamSynchronize(cudaStreamPerThread));
}

SITE void extended_launch()
{
	cudaLaunchConfig_t config = {};

	config.gridDim = dim3(2, 3, 4);
	config.blockDim = dim3(8, 4, 2);
	for (int i = 0; i < 11; i++)
		CHECK(cudaLaunchKernelEx(&config, tick));
}

SITE void cooperative_launch()
{
	for (int i = 0; i < 12; i++)
		CHECK(cudaLaunchCooperativeKernel((void *)tick, 1, 32, nullptr));
}

SITE void driver_launch()
{
	CUfunction function;

	CHECK(cudaGetFuncBySymbol(&function, (void *)tick));
	for (int i = 0; i < 13; i++)
		CHECK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
}

SITE cudaGraphExec_t capture_graph(cudaStream_t stream, void *memory, int nodes)
{
	cudaGraphExec_t runnable;
	cudaGraph_t graph;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	for (int i = 0; i < nodes; i++)
		graph_node<<<1, 32, 0, stream>>>();
	CHECK(cudaMemsetAsync(memory, 0, BYTES, stream));
	usleep(300000); // The profiler's flushes must not spoil a capture.
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&runnable, graph, 0));
	return runnable;
}

SITE void replay_graph(cudaGraphExec_t graph, cudaStream_t stream, int count)
{
	for (int i = 0; i < count; i++)
		CHECK(cudaGraphLaunch(graph, stream));
	CHECK(cudaStreamSynchronize(stream));
}

SITE void transfers(char *memory)
{
	static char host[BYTES];

	CHECK(cudaMemcpy(memory, host, BYTES, cudaMemcpyHostToDevice));
	CHECK(cudaMemcpyAsync(memory + BYTES / 2, memory, BYTES / 2, cudaMemcpyDeviceToDevice));
	CHECK(cudaMemset(memory, 1, BYTES / 4));
	CHECK(cudaMemcpy(host, memory, BYTES / 8, cudaMemcpyDeviceToHost));
}

SITE void in_ranges()
{
	nvtxRangePushA("outer");
	nvtxRangePushA("inner");
	shared_site(3);
	nvtxRangePop();
	shared_site(4);
	nvtxRangePop();
}

SITE void long_kernel()
{
	spin<<<1, 1>>>(50 * MILLISECOND, nullptr);
	CHECK(cudaDeviceSynchronize());
}

static void every_site()
{
	std::thread threads[4];
	cudaStream_t stream;
	char *memory;

	CHECK(cudaMalloc(&memory, BYTES));
	CHECK(cudaStreamCreate(&stream));
	first_caller();
	second_caller();
	for (std::thread &thread : threads)
		thread = std::thread(in_thread);
	for (std::thread &thread : threads)
		thread.join();
	extended_launch();
	cooperative_launch();
	driver_launch();
	replay_graph(capture_graph(stream, memory, 5), stream, 20);
	transfers(memory);
	in_ranges();
	long_kernel();
}

// The host is seconds ahead of the GPU, so CUPTI holds one buffer all that time.
SITE void far_ahead(bool is_killed)
{
	volatile int *finished;

	CHECK(cudaMallocHost((void **)&finished, sizeof(*finished)));
	*finished = 0;
	shared_site(5000);
	for (int i = 0; i < 70; i++)
		spin<<<1, 1>>>(50 * MILLISECOND, finished);
	while (*finished < 60)
		usleep(1000);
	if (is_killed)
		raise(SIGKILL);
	CHECK(cudaDeviceSynchronize());
}

// Queues a million kernels without once waiting for them.
SITE void large_graphs()
{
	cudaGraphExec_t graph;
	cudaStream_t stream;
	char *memory;

	CHECK(cudaMalloc(&memory, BYTES));
	CHECK(cudaStreamCreate(&stream));
	graph = capture_graph(stream, memory, 1000);
	replay_graph(graph, stream, 1000);
}

// Prints the process's private memory, in KiB, after each tenth of the launches.
static void many_launches(int count)
{
	for (int tenth = 0; tenth < 10; tenth++) {
		std::ifstream status("/proc/self/status");
		std::string word;

		shared_site(count / 10);
		while (status >> word && word != "RssAnon:")
			;
		status >> word;
		puts(word.c_str());
	}
	CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
	std::string scenario = argc > 1 ? argv[1] : "";

	if (scenario == "ahead" || scenario == "kill")
		far_ahead(scenario == "kill");
	else if (scenario == "graphs")
		large_graphs();
	else if (scenario == "many" && argc > 2)
		many_launches(std::stoi(argv[2]));
	else
		every_site();
	if (scenario == "reset")
		CHECK(cudaDeviceReset());
	return 0;
}
