/* thread.h - what is kept for each thread that calls CUDA, NVTX or PyTorch. */
#pragma once

#include "cupti_inject/ranges.h"
#include "cupti_inject/stack_cache.h"
#include "cupti_inject/table.h"
#include "guest/cpython.h"
#include "guest/trace.h"

#define MAX_NESTED_NODES 64

/* An autograd node that the thread is running. A checkpoint's node runs others. */
struct running_node {
	uintptr_t frame; /* native frames below this address are the node's */
	const char *name;
	const void *address;
	uint64_t sequence, forward_thread; /* see autograd.c */
	size_t outer_ranges;		   /* how many of the pushed ranges were open before it */
};

/* The driver call that the thread is in. */
struct driver_call {
	uint32_t api_id;
	const char *api; /* NULL outside the calls that are watched */
	uint64_t start_ns;
	uint64_t last_node; /* the highest id in the graph that it instantiates */
	bool is_instantiation, has_updated_node;
	bool has_made_node; /* of a graph */
	bool has_made_work; /* a node that is a kernel, a copy or a memset */
};

struct thread {
	uint32_t tid;
	uint64_t next_name_check_ns;
	union {
		char comm[16];
		uint64_t comm_words[2];
	};
	struct stack_cursor stack_cursors[2]; /* for stacks down to Python, and whole ones */
	struct driver_call call;
	struct table graph_copies; /* of an instantiation: a node's handle -> its first id */
	size_t node_depth;	   /* may be above MAX_NESTED_NODES */
	struct running_node nodes[MAX_NESTED_NODES];
	struct thread_ranges ranges;
	struct trace native;
	struct python_stack python;
};

/* The caller's, which lasts until it exits. NULL if there is no memory for it. */
struct thread *thread_current(void);

/* Reads the thread's name again, unless that was done just before @time_ns. */
void thread_check_name(struct thread *thread, uint64_t time_ns);

/* The innermost, or NULL. */
static inline const struct running_node *thread_node(const struct thread *thread)
{
	return thread->node_depth - 1 < MAX_NESTED_NODES ? &thread->nodes[thread->node_depth - 1]
							 : NULL;
}
