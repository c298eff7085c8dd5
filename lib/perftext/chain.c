#include "perftext/chain.h"

/*
 * A function mostly has the caller that it had last time. Comparing the text with that guess
 * finds the line's end and its frame at once, with no search for the newline and no hashing.
 */
struct known_line {
	const char *text;
	uint32_t len;
	frame_id frame;
	uint32_t next; /* the number plus one of the line that last followed it, or 0 */
	enum frame_shape shape;
};

void chain_fini(struct chain *chain)
{
	vec_fini(&chain->frames);
	vec_fini(&chain->lines);
	intern_fini(&chain->texts);
}

void chain_clear(struct chain *chain)
{
	chain->frames.len = 0;
	chain->last_line = 0;
	memset(chain->shapes, 0, sizeof(chain->shapes));
}

static inline void push_frame(struct chain *chain, frame_id frame, enum frame_shape shape)
{
	if (likely(!chain_is_too_deep(chain)))
		vec_push(&chain->frames, frame);
	chain->shapes[shape]++;
	chain->last_shape = shape;
}

static inline void push_line(struct chain *chain, uint32_t number)
{
	const struct known_line *line = &chain->lines.items[number];

	if (chain->last_line)
		chain->lines.items[chain->last_line - 1].next = number + 1;
	chain->last_line = number + 1;
	push_frame(chain, line->frame, line->shape);
}

void chain_add(struct chain *chain, struct slice line, const struct frame_text *frame,
	       struct catalog *cat)
{
	if (!line.len) {
		push_frame(chain, frame_text_add(frame, cat), frame->shape);
		return;
	}

	uint32_t number = intern_add(&chain->texts, line);

	if (number == chain->lines.len)
		vec_push(&chain->lines, (struct known_line){
						.text = intern_key(&chain->texts, number).ptr,
						.len = (uint32_t)line.len,
						.frame = frame_text_add(frame, cat),
						.shape = frame->shape,
					});
	push_line(chain, number);
}

/* The length of @line and its end, if @text starts with them; else 0. */
static inline size_t match_line(const struct known_line *line, struct slice text)
{
	if (text.len < (size_t)line->len + 2)
		return 0;

	size_t len = line->len + (text.ptr[line->len] == '\r');

	return text.ptr[len] == '\n' && !memcmp(text.ptr, line->text, line->len) ? len + 1 : 0;
}

/* Likewise for any known line, whose number it gives. */
static size_t look_up_line(const struct chain *chain, struct slice text, uint32_t *number)
{
	const char *newline = slice_find(text, '\n');

	if (!newline)
		return 0;

	struct slice line = slice_between(text.ptr, newline);

	slice_strip_suffix(&line, SLICE("\r"));
	*number = intern_find(&chain->texts, line);
	return *number == INTERN_ABSENT ? 0 : (size_t)(newline + 1 - text.ptr);
}

size_t chain_add_known(struct chain *chain, struct slice *text)
{
	struct slice rest = *text;
	size_t count = 0;

	for (; rest.len && (rest.ptr[0] == '\t' || rest.ptr[0] == ' '); count++) {
		uint32_t guess =
			chain->last_line ? chain->lines.items[chain->last_line - 1].next : 0;
		uint32_t number = guess - 1;
		size_t len = guess ? match_line(&chain->lines.items[number], rest) : 0;

		if (!len)
			len = look_up_line(chain, rest, &number);
		if (!len)
			break;
		push_line(chain, number);
		rest = slice_skip(rest, len);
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
