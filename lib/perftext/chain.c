#include "perftext/chain.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A table this small stays in the processor's cache and TLB, and has most of the lines that come.
 */
#define RECENT_LINES (1 << 14)

/*
 * A line is known by its length and its 64-bit hash, as comparing its text costs three more cache
 * misses. A million distinct lines collide once in 10^8 runs.
 */
union known_line {
	struct {
		frame_id frame;
		uint32_t shape : 2, len : 30;
	};
	uint64_t bits;
};

struct recent_line {
	uint64_t hash;
	union known_line known;
};

void chain_fini(struct chain *chain)
{
	vec_fini(&chain->frames);
	map_fini(&chain->known_lines);
	free(chain->recent_lines);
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

static union known_line learn_line(struct chain *chain, struct slice line,
				   const struct frame_text *frame, struct catalog *cat)
{
	union known_line known = { .frame = frame_text_add(frame, &chain->binaries, cat),
				   .shape = frame->shape & 3,
				   .len = line.len & 0x3fffffff };

	*map_put(&chain->known_lines, XXH3_64bits(line.ptr, line.len)) = known.bits;
	return known;
}

void chain_add(struct chain *chain, struct slice line, const struct frame_text *frame,
	       struct catalog *cat)
{
	frame_id id = line.len ? learn_line(chain, line, frame, cat).frame
			       : frame_text_add(frame, &chain->binaries, cat);

	push_frame(chain, id, frame->shape);
}

static bool fetch_line(struct chain *chain, struct slice line, uint64_t hash,
		       struct recent_line *recent, struct catalog *cat)
{
	const uint64_t *bits = map_get(&chain->known_lines, hash);
	union known_line known = { .bits = bits ? *bits : 0 };
	struct frame_text frame;

	if (known.len != line.len) {
		/* A line that ends in its path holds no message of perf's. Others need a closer
		 * look. */
		if (line.ptr[0] != '\t' || !slice_ends_with(line, SLICE(")")) ||
		    !frame_text_parse_line(line, &frame))
			return false;
		known = learn_line(chain, line, &frame, cat);
	}
	*recent = (struct recent_line){ hash, known };
	return true;
}

size_t chain_add_lines(struct chain *chain, struct slice *text, struct catalog *cat)
{
	struct slice rest = *text;
	const char *newline;
	size_t count = 0;

	if (unlikely(!chain->recent_lines))
		chain->recent_lines = xcalloc(RECENT_LINES, sizeof(*chain->recent_lines));
	for (; rest.len && (rest.ptr[0] == '\t' || rest.ptr[0] == ' ') &&
	       (newline = slice_find(rest, '\n'));
	     count++) {
		struct slice line = slice_between(rest.ptr, newline - (newline[-1] == '\r'));
		uint64_t hash = XXH3_64bits(line.ptr, line.len);
		struct recent_line *recent = &chain->recent_lines[hash % RECENT_LINES];

		if (unlikely(recent->hash != hash || recent->known.len != line.len) &&
		    !fetch_line(chain, line, hash, recent, cat))
			break;
		push_frame(chain, recent->known.frame, recent->known.shape);
		rest = slice_between(newline + 1, slice_end(rest));
	}
	*text = rest;
	return count;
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
