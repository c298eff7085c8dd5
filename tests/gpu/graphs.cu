/* graphs: CUDA graphs that are made in each possible way. The comments give the kernels' counts. */
#include <cstdio>
#include <cstdlib>

#define SITE static __attribute__((noinline))
#define CHECK(call) check(call, #call)

static cudaStream_t stream;

static void check(cudaError_t result, const char *call)
{
	if (result != cudaSuccess) {
		fprintf(stderr, "graphs: %s: %s\n", call, cudaGetErrorString(result));
		exit(1);
	}
}

__global__ void tick(int)
{
}

SITE void first_capture()
{
	tick<<<1, 1, 0, stream>>>(1);
	tick<<<1, 1, 0, stream>>>(1);
}

SITE void second_capture()
{
	tick<<<1, 1, 0, stream>>>(2);
	tick<<<1, 1, 0, stream>>>(2);
}

SITE void capture_transfers()
{
	static void *memory;

	if (!memory)
		CHECK(cudaMalloc(&memory, 2048));
	CHECK(cudaMemsetAsync(memory, 0, 1024, stream));
	CHECK(cudaMemcpyAsync((char *)memory + 1024, memory, 1024, cudaMemcpyDeviceToDevice,
			      stream));
}

static cudaGraph_t capture(void (*work)())
{
	cudaGraph_t graph;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
	work();
	CHECK(cudaStreamEndCapture(stream, &graph));
	return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
	cudaGraphExec_t exec;

	CHECK(cudaGraphInstantiate(&exec, graph));
	return exec;
}

static void replay(cudaGraphExec_t exec, int times)
{
	while (times--)
		CHECK(cudaGraphLaunch(exec, stream));
}

static cudaKernelNodeParams tick_params()
{
	static int argument;
	static void *arguments[] = { &argument };

	return { (void *)tick, 1, 1, 0, arguments, nullptr };
}

SITE cudaGraphNode_t add_node(cudaGraph_t graph)
{
	cudaKernelNodeParams params = tick_params();
	cudaGraphNode_t node;

	CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
	return node;
}

SITE void set_node(cudaGraphExec_t exec, cudaGraphNode_t node)
{
	cudaKernelNodeParams params = tick_params();

	CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &params));
}

/* 6 of first_capture. As in PyTorch, the graph is gone before it runs. */
SITE void plain()
{
	cudaGraph_t graph = capture(first_capture);
	cudaGraphExec_t exec = instantiate(graph);

	CHECK(cudaGraphDestroy(graph));
	replay(exec, 3);
	CHECK(cudaGraphExecDestroy(exec));
}

/* 4 of capture_transfers. */
SITE void transfers()
{
	replay(instantiate(capture(capture_transfers)), 2);
}

/* 4 of first_capture and 2 of add_node. */
SITE void cloned()
{
	cudaGraph_t graph = capture(first_capture), copy;

	CHECK(cudaGraphClone(&copy, graph));
	CHECK(cudaGraphDestroy(graph));
	add_node(copy);
	replay(instantiate(copy), 2);
}

/* 4 of first_capture and 6 of second_capture, though the work is read after the last update. */
SITE void updated()
{
	cudaGraphExec_t exec = instantiate(capture(first_capture));
	cudaGraphExecUpdateResultInfo info;

	replay(exec, 1);
	CHECK(cudaGraphExecUpdate(exec, capture(second_capture), &info));
	replay(exec, 3);
	CHECK(cudaGraphExecUpdate(exec, capture(first_capture), &info));
	replay(exec, 1);
}

/* 4 of second_capture and 2 of add_node. */
SITE void with_child()
{
	cudaGraph_t graph;
	cudaGraphNode_t child;

	CHECK(cudaGraphCreate(&graph, 0));
	add_node(graph);
	CHECK(cudaGraphAddChildGraphNode(&child, graph, nullptr, 0, capture(second_capture)));
	replay(instantiate(graph), 2);
}

/* 3 of add_node. New parameters leave a node with the code that made it. */
SITE void built()
{
	cudaGraph_t graph;

	CHECK(cudaGraphCreate(&graph, 0));

	cudaGraphNode_t node = add_node(graph);
	cudaGraphExec_t exec = instantiate(graph);

	replay(exec, 2);
	set_node(exec, node);
	replay(exec, 1);
}

/* A launch of an empty graph has no work, and is no loss. */
SITE void empty()
{
	cudaGraph_t graph;

	CHECK(cudaGraphCreate(&graph, 0));
	replay(instantiate(graph), 1);
}

int main()
{
	CHECK(cudaStreamCreate(&stream));
	plain();
	transfers();
	cloned();
	updated();
	with_child();
	built();
	empty();
	CHECK(cudaStreamSynchronize(stream));
}
