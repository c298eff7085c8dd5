#include "stream/sample_queue.h"

void sample_queue_fini(struct sample_queue *queue)
{
	vec_fini(&queue->frames);
}

void sample_queue_add(struct sample_queue *queue, const struct record *rec, struct stack stack,
		      stack_reviser *revise)
{
	struct queued_sample *item = &queue->items[queue->len++];

	item->rec = *rec;
	item->revise = revise;
	item->depth = stack.depth;
	vec_reserve(&queue->frames, queue->frames.len + stack.depth + 1);
	memcpy(queue->frames.items + queue->frames.len, stack.frames,
	       stack.depth * sizeof(frame_id));
	queue->frames.len += stack.depth;
	if (queue->len == SAMPLE_QUEUE_LENGTH)
		sample_queue_flush(queue);
}

void sample_queue_flush(struct sample_queue *queue)
{
	struct catalog *cat = queue->sink->cat;
	const frame_id *frames = queue->frames.items;
	struct slice keys[SAMPLE_QUEUE_LENGTH];
	stack_id stacks[SAMPLE_QUEUE_LENGTH];

	for (size_t i = 0; i < queue->len; frames += queue->items[i++].depth)
		keys[i] = (struct slice){ (const char *)frames,
					  queue->items[i].depth * sizeof(frame_id) };
	intern_add_many(&cat->stacks, keys, queue->len, stacks);
	for (size_t i = 0; i < queue->len; i++) {
		struct record *rec = &queue->items[i].rec;
		stack_reviser *revise = queue->items[i].revise;

		*(rec->kind == RECORD_LAUNCH ? &rec->launch.stack : &rec->sample.stack) =
			revise ? revise(cat, stacks[i]) : stacks[i];
		sink_put(queue->sink, rec);
	}
	queue->len = queue->frames.len = 0;
}
