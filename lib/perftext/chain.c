#include "perftext/chain.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Lines are hashed in one loop and looked up in the next, so that the cache misses overlap. */
#define BATCH_LINES 32

/*
 * A line is known by 93 bits of its hash, and its text is not kept. Comparing the text cost three
 * more cache misses a line, and ten million distinct lines collide once in 10^14 runs.
 */
union known_line {
	struct {
		frame_id frame;
		uint32_t shape : 2, check : 30;
	};
	uint64_t bits;
};

struct hashed_line {
	struct slice text;
	const char *next;
	uint64_t key;
	uint32_t check;
	union known_line known;
};

void chain_fini(struct chain *chain)
{
	vec_fini(&chain->frames);
	map_fini(&chain->known_lines);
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

static inline void hash_line(struct slice text, struct hashed_line *line)
{
	XXH128_hash_t hash = XXH3_128bits(text.ptr, text.len);

	line->text = text;
	line->key = hash.low64;
	line->check = (uint32_t)(hash.high64 >> 34) | 1; /* 0 is a line that is not known */
}

static void learn_line(struct chain *chain, struct hashed_line *line,
		       const struct frame_text *frame, struct catalog *cat)
{
	line->known = (union known_line){ .frame = frame_text_add(frame, &chain->binaries, cat),
					  .shape = frame->shape & 3,
					  .check = line->check & 0x3fffffff };
	*map_put(&chain->known_lines, line->key) = line->known.bits;
}

void chain_add(struct chain *chain, struct slice line, const struct frame_text *frame,
	       struct catalog *cat)
{
	struct hashed_line hashed;

	if (!line.len) {
		push_frame(chain, frame_text_add(frame, &chain->binaries, cat), frame->shape);
		return;
	}
	hash_line(line, &hashed);
	learn_line(chain, &hashed, frame, cat);
	push_frame(chain, hashed.known.frame, frame->shape);
}

static size_t hash_batch(struct slice text, struct hashed_line batch[BATCH_LINES])
{
	size_t count = 0;
	const char *newline;

	while (count < BATCH_LINES && text.len && (text.ptr[0] == '\t' || text.ptr[0] == ' ') &&
	       (newline = slice_find(text, '\n'))) {
		hash_line(slice_between(text.ptr, newline - (newline[-1] == '\r')), &batch[count]);
		batch[count++].next = newline + 1;
		text = slice_between(newline + 1, slice_end(text));
		/* With source lines, or no chains, what follows would be hashed again and again. */
		if (batch[count - 1].text.ptr[0] == ' ')
			break;
	}
	return count;
}

/* A new line that ends in its path holds no message of perf's. Any other needs a closer look. */
static bool learn_if_plain(struct chain *chain, struct hashed_line *line, struct catalog *cat)
{
	struct frame_text frame;

	if (line->text.ptr[0] != '\t' || !slice_ends_with(line->text, SLICE(")")) ||
	    !frame_text_parse_line(line->text, &frame))
		return false;
	learn_line(chain, line, &frame, cat);
	return true;
}

size_t chain_add_lines(struct chain *chain, struct slice *text, struct catalog *cat)
{
	struct hashed_line batch[BATCH_LINES];
	size_t added = 0, count;

	while ((count = hash_batch(*text, batch))) {
		for (size_t i = 0; i < count; i++) {
			const uint64_t *bits = map_get(&chain->known_lines, batch[i].key);

			batch[i].known.bits = bits ? *bits : 0;
		}
		for (struct hashed_line *line = batch; line < batch + count; line++, added++) {
			if (unlikely(line->known.check != line->check) &&
			    !learn_if_plain(chain, line, cat))
				return added;
			push_frame(chain, line->known.frame, line->known.shape);
			*text = slice_between(line->next, slice_end(*text));
		}
	}
	return added;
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
