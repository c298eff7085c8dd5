/*
 * sample_queue.h - samples on their way to a sink, whose stacks are not yet in the catalog.
 *
 * Looking a stack up is mostly a wait for memory, and a few dozen such waits take no longer than
 * one. Flush the queue before the catalog is cleared, and before a record that must follow them.
 */
#pragma once

#include "stream/sink.h"

#define SAMPLE_QUEUE_LENGTH 32

/* Gives the stack that a sample gets in place of @stack, such as stack_mark_truncated(). */
typedef stack_id stack_reviser(struct catalog *cat, stack_id stack);

/* Zeroed but for @sink is empty. */
struct sample_queue {
	struct sink *sink;
	size_t len;
	struct queued_sample {
		struct record rec;
		stack_reviser *revise;
		size_t depth;
	} items[SAMPLE_QUEUE_LENGTH];
	VEC(frame_id) frames;
};

void sample_queue_fini(struct sample_queue *queue);

/* Copies the sample or launch @rec, and its @stack. @revise may be NULL. */
void sample_queue_add(struct sample_queue *queue, const struct record *rec, struct stack stack,
		      stack_reviser *revise);

void sample_queue_flush(struct sample_queue *queue);
