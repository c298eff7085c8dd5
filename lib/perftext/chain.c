#include "perftext/chain.h"

struct numbered_frame {
	frame_id id : 30;
	enum frame_shape shape : 2;
};

void chain_fini(struct chain *chain)
{
	vec_fini(&chain->frames);
	vec_fini(&chain->numbered);
	frame_binaries_fini(&chain->binaries);
}

void chain_clear(struct chain *chain)
{
	chain->frames.len = 0;
	memset(chain->shapes, 0, sizeof(chain->shapes));
}

static inline void push_frame(struct chain *chain, frame_id frame, enum frame_shape shape)
{
	if (likely(!chain_is_too_deep(chain)))
		vec_push(&chain->frames, frame);
	chain->shapes[shape]++;
	chain->last_shape = shape;
}

void chain_add(struct chain *chain, const struct frame_text *frame, struct catalog *cat)
{
	push_frame(chain, frame_text_add(frame, &chain->binaries, cat), frame->shape);
}

void chain_define(struct chain *chain, const struct frame_text *frame, struct catalog *cat)
{
	frame_id id = frame_text_add(frame, &chain->binaries, cat);

	vec_push(&chain->numbered, (struct numbered_frame){ id & 0x3fffffff, frame->shape & 3 });
}

void chain_add_numbers(struct chain *chain, const uint32_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct numbered_frame frame = chain->numbered.items[numbers[i]];

		push_frame(chain, frame.id, frame.shape);
	}
}

void chain_add_source(struct chain *chain, const struct source_text *source, struct catalog *cat)
{
	frame_id *last = &chain->frames.items[chain->frames.len - 1];

	*last = source_text_add(source, *last, cat);
	if (source->is_inlined && chain->last_shape == SHAPE_BARE) {
		chain->shapes[SHAPE_BARE]--;
		chain->last_shape = SHAPE_EITHER;
	}
}

stack_id chain_finish(struct chain *chain, struct catalog *cat)
{
	frame_id *frames = chain->frames.items;
	size_t depth = chain->frames.len;

	for (size_t i = 0; i < depth / 2; i++) {
		frame_id leafward = frames[i];

		frames[i] = frames[depth - 1 - i];
		frames[depth - 1 - i] = leafward;
	}
	return depth ? catalog_add_stack(cat, frames, depth) : 0;
}
