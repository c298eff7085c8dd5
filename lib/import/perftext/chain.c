#include "import/perftext/chain.h"

#define PREFETCH_MAX_DEPTH 256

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
	chain->bare_frames = 0;
	chain->has_paths = false;
}

void chain_add(struct chain *chain, const struct frame_text *frame, struct catalog *cat)
{
	if (chain_is_too_deep(chain))
		return;

	struct frame resolved = frame_text_resolve(frame, &chain->binaries, cat);

	vec_push(&chain->frames, catalog_add_frame(cat, &resolved));
	chain->bare_frames += frame->shape == SHAPE_BARE;
	chain->has_paths |= frame->shape == SHAPE_WITH_PATH;
	chain->last_shape = frame->shape;
}

void chain_define(struct chain *chain, const struct frame_text *frames, size_t count,
		  struct catalog *cat)
{
	AUTO_FREE struct frame *resolved = xmalloc(count * sizeof(*resolved));

	for (size_t i = 0; i < count; i++) {
		resolved[i] = frame_text_resolve(&frames[i], &chain->binaries, cat);
		intern_prefetch(&cat->frames, KEY_OF(resolved[i]));
	}
	for (size_t i = 0; i < count; i++) {
		frame_id id = catalog_add_frame(cat, &resolved[i]);

		vec_push(&chain->numbered,
			 (struct numbered_frame){ id & 0x3fffffff, frames[i].shape & 3 });
	}
}

void chain_prefetch(const struct chain *chain, const uint32_t *numbers, size_t count,
		    const struct catalog *cat)
{
	frame_id root_first[PREFETCH_MAX_DEPTH];

	if (count > PREFETCH_MAX_DEPTH)
		return;
	for (size_t i = 0; i < count; i++)
		root_first[count - 1 - i] = chain->numbered.items[numbers[i]].id;
	intern_prefetch(&cat->stacks,
			(struct slice){ (const char *)root_first, count * sizeof(frame_id) });
}

void chain_add_numbers(struct chain *chain, const uint32_t *numbers, size_t count)
{
	const struct numbered_frame *numbered = chain->numbered.items;
	size_t bare = 0, with_path = 0;

	count = MIN(count, STACK_MAX_DEPTH + 1 - chain->frames.len);
	if (!count)
		return;
	vec_reserve(&chain->frames, chain->frames.len + count);

	frame_id *frames = chain->frames.items + chain->frames.len;

	for (size_t i = 0; i < count; i++) {
		struct numbered_frame frame = numbered[numbers[i]];

		frames[i] = frame.id;
		bare += frame.shape == SHAPE_BARE;
		with_path += frame.shape == SHAPE_WITH_PATH;
	}
	chain->frames.len += count;
	chain->bare_frames += bare;
	chain->has_paths |= with_path > 0;
	chain->last_shape = numbered[numbers[count - 1]].shape;
}

void chain_add_source(struct chain *chain, const struct source_text *source, struct catalog *cat)
{
	frame_id *last = &chain->frames.items[chain->frames.len - 1];

	*last = source_text_add(source, *last, cat);
	if (source->is_inlined && chain->last_shape == SHAPE_BARE) {
		chain->bare_frames--;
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
