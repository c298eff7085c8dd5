/* graphs.h - the stack that made each node of a CUDA graph. */
#pragma once

#include <cupti_callbacks.h>

#include "cupti_inject/thread.h"

/* Asks CUPTI for the callbacks of graphs_on_resource(). */
void graphs_start(void);

void graphs_on_resource(struct thread *thread, CUpti_CallbackId id, const CUpti_GraphData *data);

/* Around a call such as cuGraphInstantiate(). @graph is NULL if that failed. */
void graphs_begin_instantiation(struct thread *thread);
void graphs_end_instantiation(struct thread *thread, CUgraphExec graph);

/* After a cuGraphExecUpdate() that has succeeded. */
void graphs_on_updated(struct thread *thread, CUgraphExec graph);

/* For a node that a call such as cuGraphAddKernelNode() has just returned. */
void graphs_on_node_added(struct thread *thread, CUgraphNode node);

/* These need the journal's lock. */

/* The stack behind node @id when its graph was launched as @correlation, or 0. */
uint32_t graphs_maker(uint64_t id, uint32_t correlation);

/* Forgets the nodes that were destroyed or replaced before @time_ns. */
void graphs_forget_before(uint64_t time_ns);

/* See definitions_add_holder(). */
void graphs_keep_stacks(void);
