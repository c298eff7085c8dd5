/*
 * A stand-in for the part of libtorch_cpu.so that the injection library hooks. `make test-torch`
 * has the real one. This one can lay out its nodes as no PyTorch does, with STANDIN_ODD_NODES set.
 */
#include <stdint.h>
#include <stdlib.h>

#include "tests/standin/driver.h"

#define NODE_WORDS 16
#define SITE static __attribute__((noinline))

uint64_t next_sequence(void) __asm__("_ZN2at15sequence_number17get_and_incrementEv");
uint64_t thread_id(void) __asm__("_ZN2at14RecordFunction15currentThreadIdEv");
void make_accumulator(uint64_t *node,
		      void *tensor) __asm__("_ZN5torch8autograd14AccumulateGradC1EN2at6TensorE");
void evaluate(void *engine, void *task, uint64_t *node, void *inputs, void *queue) __asm__(
	"_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeE"
	"RNS0_11InputBufferERKS2_INS0_10ReadyQueueEE");
void standin_train(void);

uint64_t next_sequence(void)
{
	static uint64_t sequence;

	return sequence++;
}

uint64_t thread_id(void)
{
	return 1;
}

/* In the odd layout, the usual place of the sequence number has that of another node. */
static void make_node(uint64_t *node, uint64_t sequence)
{
	node[getenv("STANDIN_ODD_NODES") ? 12 : 2] = sequence;
	node[5] = thread_id();
}

void make_accumulator(uint64_t *node, void *tensor)
{
	make_node(node, UINT64_MAX);
}

void evaluate(void *engine, void *task, uint64_t *node, void *inputs, void *queue)
{
	standin_launch(inputs, 1000);
}

SITE void first_layer(uint64_t *accumulator, uint64_t *node)
{
	make_accumulator(accumulator, NULL);
	make_node(node, next_sequence());
}

SITE void second_layer(uint64_t *node)
{
	make_node(node, next_sequence());
}

void standin_train(void)
{
	static uint64_t nodes[3][NODE_WORDS];

	first_layer(nodes[0], nodes[1]);
	second_layer(nodes[2]);
	evaluate(NULL, NULL, nodes[2], "second", NULL);
	evaluate(NULL, NULL, nodes[1], "first", NULL);
	evaluate(NULL, NULL, nodes[0], "accumulate", NULL);
}
