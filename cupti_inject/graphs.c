/*
 * CUPTI tells of a node as it is made, by capture or by a call, on the thread that makes it. The
 * stack is taken then, and filed under the id that the node's work will carry. Cloning a graph,
 * nesting it and instantiating it all copy its nodes, and each copy gets its original's stack.
 *
 * Instantiation then rearranges its copies without a word: it moves the nodes of a child graph into
 * the parent under new ids, and replaces a memcpy node with one that takes over its id. So each
 * copy is asked for its id again when the call returns, and one that the call destroys keeps its
 * stack.
 *
 * An update gives a node of an executable graph the stack of another. Work is read up to seconds
 * after its launch, so the earlier versions stay, each with the first correlation id that it is
 * true for. So does a destroyed node.
 */
#include "cupti_inject/graphs.h"

#include "cupti_inject/calls.h"
#include "cupti_inject/definitions.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/stacks.h"
#include "cupti_inject/table.h"

/* CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED, which CUDA 12 lacks. */
#define NODE_UPDATED 22

#define MAX_NODES (1u << 21)

struct node {
	uint32_t stack;
	uint32_t version;
	uint32_t last_before; /* the last correlation id before this version */
	uint64_t retired_ns;  /* when it was replaced or destroyed, or 0 */
};

/* A node's present version is under its id, and an earlier one under version_key(). */
static struct table nodes = TABLE_OF(struct node);

/* An executable graph's handle -> the highest id of its nodes. */
static struct table executables = TABLE_OF(uint64_t);

static uint64_t version_key(uint64_t id, uint32_t version)
{
	return KEY_OF(id, version).low64;
}

void graphs_start(void)
{
	libcupti_watch(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
	libcupti_watch(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
	libcupti_watch(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING);
	libcupti_watch(CUPTI_CB_DOMAIN_RESOURCE, NODE_UPDATED);
}

/* The id has the graph's in its high half, so it is never 0. */
static uint64_t id_of(CUgraphNode node)
{
	uint64_t id = 0;

	if (node)
		cupti.cuptiGetGraphNodeId(node, &id);
	return id;
}

static uint32_t present_stack(uint64_t id)
{
	const struct node *node = table_get(&nodes, id);

	return node ? node->stack : 0;
}

static void set_node(uint64_t id, struct node value)
{
	struct node *node = nodes.count < MAX_NODES ? table_put(&nodes, id) : table_get(&nodes, id);

	if (node)
		*node = value;
}

static void update_node(uint64_t id, uint32_t stack)
{
	const struct node *present = table_get(&nodes, id);
	struct node old = present ? *present : (struct node){ 0 };

	if (old.stack == stack)
		return;
	old.retired_ns = now_ns();
	set_node(version_key(id, old.version), old);
	set_node(id, (struct node){ stack, old.version + 1, calls_last_correlation(), 0 });
}

static bool does_work(CUgraphNodeType type)
{
	return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
	       type == CU_GRAPH_NODE_TYPE_MEMSET;
}

/* The executable graph gets its id before its children do. */
static void note_copy_id(struct driver_call *call, uint64_t id)
{
	uint64_t graph = id >> 32, known = call->last_node >> 32;

	if (!known || graph < known || (graph == known && id > call->last_node))
		call->last_node = id;
}

static void on_instantiating(struct thread *thread, CUpti_CallbackId id, CUgraphNode handle,
			     uint64_t node)
{
	uint64_t *copy;

	if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
		copy = table_put(&thread->graph_copies, (uintptr_t)handle);
		if (copy)
			*copy = node;
		note_copy_id(&thread->call, node);
	} else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING) {
		copy = table_get(&thread->graph_copies, (uintptr_t)handle);
		if (copy)
			table_remove(&thread->graph_copies, copy);
	}
}

static bool follow_copy(uint64_t handle, void *value, void *call)
{
	uint64_t old_id = *(const uint64_t *)value, id = id_of((CUgraphNode)handle);
	struct node *node;

	if (!id || id == old_id)
		return true;
	note_copy_id(call, id);
	journal_lock();
	node = table_get(&nodes, old_id);
	if (node) {
		struct node moved = *node;

		table_remove(&nodes, node);
		set_node(id, moved);
	}
	journal_unlock();
	return true;
}

void graphs_begin_instantiation(struct thread *thread)
{
	thread->call.is_instantiation = true;
	thread->graph_copies = (struct table)TABLE_OF(uint64_t);
}

void graphs_end_instantiation(struct thread *thread, CUgraphExec graph)
{
	if (graph) {
		uint64_t *last_node;

		table_sweep(&thread->graph_copies, follow_copy, &thread->call);
		journal_lock();
		last_node = table_put(&executables, (uintptr_t)graph);
		if (last_node)
			*last_node = thread->call.last_node;
		journal_unlock();
	}
	table_clear(&thread->graph_copies);
	thread->call.is_instantiation = false;
}

/* CUDA 12 does not say which node takes after which, so the update itself is their last maker. */
void graphs_on_updated(struct thread *thread, CUgraphExec graph)
{
	const uint64_t *last_node;

	if (thread->call.has_updated_node)
		return;
	journal_lock();
	last_node = table_get(&executables, (uintptr_t)graph);
	if (last_node && *last_node) {
		uint32_t stack = stacks_take(thread);

		for (uint64_t id = *last_node >> 32 << 32; id <= *last_node; id++)
			if (table_get(&nodes, id))
				update_node(id, stack);
	}
	journal_unlock();
}

void graphs_on_resource(struct thread *thread, CUpti_CallbackId id, const CUpti_GraphData *data)
{
	bool has_original = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED || id == NODE_UPDATED;
	uint64_t node = id_of(data->node), original = has_original ? id_of(data->originalNode) : 0;
	struct node *known;

	thread->call.has_made_node |= id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED;
	if (!node)
		return;
	if (thread->call.is_instantiation)
		on_instantiating(thread, id, data->node, node);
	journal_lock();
	if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
		thread->call.has_made_work |= does_work(data->nodeType);
		/* A copy is reported both as made and as cloned. */
		if (!thread->call.is_instantiation && !table_get(&nodes, node))
			set_node(node, (struct node){ .stack = stacks_take(thread) });
	} else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
		thread->call.has_made_work |= does_work(data->nodeType);
		set_node(node, (struct node){ .stack = present_stack(original) });
	} else if (id == NODE_UPDATED) {
		/* The original is the executable graph's node, which takes after the other. */
		if (original) {
			thread->call.has_updated_node = true;
			update_node(original, present_stack(node));
		}
	} else if (!thread->call.is_instantiation && (known = table_get(&nodes, node))) {
		known->retired_ns = now_ns();
	}
	journal_unlock();
}

void graphs_on_node_added(struct thread *thread, CUgraphNode node)
{
	uint64_t id = id_of(node);

	journal_lock();
	if (!present_stack(id))
		set_node(id, (struct node){ .stack = stacks_take(thread) });
	journal_unlock();
}

uint32_t graphs_maker(uint64_t id, uint32_t correlation)
{
	const struct node *node = table_get(&nodes, id);

	while (node && node->version && (int32_t)(correlation - node->last_before) <= 0)
		node = table_get(&nodes, version_key(id, node->version - 1));
	return node ? node->stack : 0;
}

static bool is_needed(uint64_t id, void *value, void *time_ns)
{
	const struct node *node = value;

	(void)id;
	return !node->retired_ns || node->retired_ns >= *(const uint64_t *)time_ns;
}

void graphs_forget_before(uint64_t time_ns)
{
	table_sweep(&nodes, is_needed, &time_ns);
}

static bool keep_node(uint64_t id, void *value, void *unused)
{
	struct node *node = value;

	(void)id, (void)unused;
	node->stack = definitions_keep(node->stack);
	return true;
}

void graphs_keep_stacks(void)
{
	table_sweep(&nodes, keep_node, NULL);
}
