/*
 * PyTorch runs the backward pass on threads of its own, so a stack there says nothing of the model.
 * But every piece of backward work belongs to an autograd node, and a node is made by one forward
 * operation. Three of libtorch's functions are interposed to carry a stack from the one to the
 * other:
 *
 * - Every node's constructor takes the next sequence number of its thread. That is the moment to
 *   take the forward stack, and thread and number are its key. Views, custom functions and compiled
 *   regions are nodes like any other.
 * - AccumulateGrad alone has no number, so its constructor files the stack under its address.
 * - Engine::evaluate_function() runs a node, with its hooks and the sums of its gradients.
 *
 * Where a node keeps its key is private, and has moved between versions. It is found by looking at
 * the first AccumulateGrad, whose values are known. Until then, or if they are not there, no node
 * is read and none has a forward stack.
 */
#include "cupti_inject/autograd.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "cupti_inject/definitions.h"
#include "cupti_inject/interpose.h"
#include "cupti_inject/registry.h"
#include "cupti_inject/stacks.h"
#include "cupti_inject/table.h"
#include "cupti_inject/x86_64.h"

#define NO_SEQUENCE UINT64_MAX

/* In words. A node has its sequence number, its depth in the graph, a flag, and then its thread. */
#define LAST_SEQUENCE_WORD 8
#define SEQUENCE_TO_DEPTH 1
#define SEQUENCE_TO_THREAD 3

#define VTABLE_HEAD_WORDS 2
#define LAST_NAME_SLOT 16

/* A thread's newest nodes are remembered. Threads share a ring only when there are many. */
#define RING_COUNT 64
#define RING_NODES (1u << 18)
#define MAX_ACCUMULATORS (1u << 18)

#define UNLINKED "backward work is not under its forward line: "

struct made_node {
	uint32_t sequence, thread, stack;
};

static struct {
	uint64_t (*next_sequence)(void);
	void (*make_accumulator)(void *node, void *tensor);
	void (*evaluate)(void *engine, void *task, void *node, void *inputs, void *queue);
	uint64_t (*thread_id)(void);
	void (*free_string)(void *string);
	size_t name_slot; /* of Node::name() in a node's virtual table, or 0 */
} torch;

static atomic_size_t sequence_word; /* 0 until it is known */

/* Guarded by the journal's lock. */
static struct ring {
	struct made_node *nodes;
	uint32_t newest;
} rings[RING_COUNT];
static struct table accumulators = TABLE_OF(uint32_t); /* address -> stack */

static struct made_node *ring_entry(const struct ring *ring, uint64_t sequence)
{
	return &ring->nodes[sequence % RING_NODES];
}

uint32_t autograd_forward_stack(const struct running_node *node)
{
	const struct ring *ring = &rings[node->forward_thread % RING_COUNT];
	const struct made_node *made = ring->nodes ? ring_entry(ring, node->sequence) : NULL;
	const uint32_t *stack;

	if (node->sequence == NO_SEQUENCE) {
		stack = table_get(&accumulators, (uintptr_t)node->address);
		return stack ? *stack : 0;
	}
	if (!made || made->sequence != (uint32_t)node->sequence ||
	    made->thread != node->forward_thread)
		return 0;
	return made->stack;
}

static bool keep_accumulator(uint64_t address, void *value, void *unused)
{
	uint32_t *stack = value;

	(void)address, (void)unused;
	*stack = definitions_keep(*stack);
	return *stack;
}

/* The newest first, since those are the ones that may still run. */
void autograd_keep_stacks(void)
{
	table_sweep(&accumulators, keep_accumulator, NULL);
	for (uint32_t age = 0; age < RING_NODES; age++) {
		for (const struct ring *ring = rings; ring < rings + RING_COUNT; ring++) {
			struct made_node *made =
				ring->nodes ? ring_entry(ring, ring->newest - age) : NULL;

			if (made && made->stack)
				made->stack = definitions_keep(made->stack);
		}
	}
}

static uint64_t next_sequence(void)
{
	KEEP_ERRNO;
	uint64_t sequence = torch.next_sequence(), thread_id = torch.thread_id();
	struct thread *thread = journal_is_open() ? thread_current() : NULL;
	struct ring *ring = &rings[thread_id % RING_COUNT];

	if (!thread)
		return sequence;
	journal_lock();
	if (!ring->nodes)
		ring->nodes = calloc(RING_NODES, sizeof(*ring->nodes));
	if (ring->nodes) {
		uint32_t stack = stacks_take_python(thread);

		ring->newest = (uint32_t)sequence;
		*ring_entry(ring, sequence) =
			(struct made_node){ (uint32_t)sequence, (uint32_t)thread_id, stack };
	}
	journal_unlock();
	return sequence;
}

static void find_layout(const uint64_t *accumulator)
{
	static atomic_flag has_looked = ATOMIC_FLAG_INIT;

	if (atomic_flag_test_and_set(&has_looked))
		return;
	for (size_t word = 1; word <= LAST_SEQUENCE_WORD; word++) {
		if (accumulator[word] == NO_SEQUENCE && !accumulator[word + SEQUENCE_TO_DEPTH] &&
		    accumulator[word + SEQUENCE_TO_THREAD] == torch.thread_id()) {
			sequence_word = word;
			return;
		}
	}
	journal_note(UNLINKED "this PyTorch lays out its autograd nodes in an unknown way");
}

static void make_accumulator(void *node, void *tensor)
{
	struct thread *thread;
	uint32_t stack, *known;

	torch.make_accumulator(node, tensor);

	KEEP_ERRNO;
	thread = journal_is_open() ? thread_current() : NULL;
	if (!thread)
		return;
	if (!sequence_word)
		find_layout(node);
	journal_lock();
	stack = stacks_take_python(thread);
	if (accumulators.count == MAX_ACCUMULATORS)
		table_clear(&accumulators);
	known = table_put(&accumulators, (uintptr_t)node);
	if (known)
		*known = stack;
	journal_unlock();
}

/* In both of libstdc++'s ABIs, a std::string starts with the address of its text. */
static const char *ask_name(const void *node, void *const *vtable)
{
	const char *string[4], *name;

	((string_method *)vtable[torch.name_slot])((void *)string, node);
	name = strrchr(string[0], ':');
	/* Such as torch::autograd::AccumulateGrad. A template's argument is left whole. */
	name = registry_keep(name && !strchr(string[0], '<') ? name + 1 : string[0]);
	torch.free_string((void *)string);
	return name;
}

/* Asking can take a microsecond, and a name goes with the class unless that is Python's. */
static const char *name_of(const void *node)
{
	static _Thread_local struct known_class {
		void *const *vtable;
		const char *name;
	} classes[251];
	void *const *vtable = *(void *const *const *)node;
	struct known_class *known = &classes[(uintptr_t)vtable % COUNT_OF(classes)];
	const char *const *type_info, *name;

	if (known->vtable == vtable || !torch.name_slot)
		return known->name;
	name = ask_name(node, vtable);
	type_info = vtable[-1];
	if (type_info && !strstr(type_info[1], "PyNode"))
		*known = (struct known_class){ vtable, name };
	return name;
}

static void enter_node(const uint64_t *node, uintptr_t frame)
{
	KEEP_ERRNO;
	struct thread *thread = thread_current();
	struct running_node *running;
	size_t word = sequence_word;

	if (!thread || thread->node_depth++ >= MAX_NESTED_NODES)
		return;
	running = &thread->nodes[thread->node_depth - 1];
	*running = (struct running_node){
		.frame = frame,
		.address = node,
		.sequence = word ? node[word] : 0,
		.forward_thread = word ? node[word + SEQUENCE_TO_THREAD] : 0,
		.outer_ranges = thread->ranges.pushed.count,
	};
	running->name = name_of(node);
}

static void leave_node(void)
{
	struct thread *thread = thread_current();

	if (thread && thread->node_depth)
		thread->node_depth--;
}

__attribute__((used)) static _Unwind_Reason_Code
leave_node_on_exception(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
			struct _Unwind_Exception *exception, struct _Unwind_Context *context)
{
	(void)version, (void)kind, (void)exception, (void)context;
	if (actions & _UA_CLEANUP_PHASE)
		leave_node();
	return _URC_CONTINUE_UNWIND;
}

static void evaluate(void *engine, void *task, void *node, void *inputs, void *queue)
{
	SET_PERSONALITY(leave_node_on_exception);
	enter_node(node, (uintptr_t)__builtin_frame_address(0));
	torch.evaluate(engine, task, node, inputs, queue);
	leave_node();
}

static void find_name_method(void *library, const char *method, const char *destructor)
{
	void *const *vtable = dlsym(library, "_ZTVN5torch8autograd4NodeE");
	void *name = dlsym(library, method), *free_string = dlsym(library, destructor);

	for (size_t slot = 1; vtable && name && free_string && slot <= LAST_NAME_SLOT; slot++) {
		if (vtable[VTABLE_HEAD_WORDS + slot] == name) {
			torch.free_string = free_string;
			torch.name_slot = slot;
			return;
		}
	}
}

void autograd_attach(void)
{
	static struct hook hooks[] = {
		{ "_ZN2at15sequence_number17get_and_incrementEv", next_sequence,
		  (void **)&torch.next_sequence, 0 },
		{ "_ZN5torch8autograd14AccumulateGradC1EN2at6TensorE", make_accumulator,
		  (void **)&torch.make_accumulator, 0 },
		{ "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEE"
		  "PNS0_4NodeERNS0_11InputBufferERKS2_INS0_10ReadyQueueEE",
		  evaluate, (void **)&torch.evaluate, 0 },
	};
	static void *library;

	if (library || !(library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD)))
		return;
	torch.thread_id = dlsym(library, "_ZN2at14RecordFunction15currentThreadIdEv");
	find_name_method(library, "_ZNK5torch8autograd4Node4nameB5cxx11Ev",
			 "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED1Ev");
	find_name_method(library, "_ZNK5torch8autograd4Node4nameEv", "_ZNSsD1Ev");
	if (torch.thread_id)
		interpose(library, hooks, COUNT_OF(hooks));
	for (size_t i = 0; i < COUNT_OF(hooks); i++) {
		if (!hooks[i].slots) {
			journal_note(UNLINKED "this PyTorch does not call %s in a way that can be "
					      "followed",
				     hooks[i].name);
			return;
		}
	}
}
