#include "perftext/lexer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "perftext/lines.h"

#define BATCH_LINES 8192
#define BATCH_TEXT_SIZE ((size_t)1 << 20)

/* A table this small stays in the processor's cache and TLB, and has most lines that come. */
#define RECENT_LINES (1 << 14)

/*
 * A line is known by its length and its 64-bit hash, as comparing its text costs three more cache
 * misses. A million distinct lines collide once in 10^8 runs.
 */
struct known_line {
	uint64_t hash;
	uint32_t len, number;
};

struct lexer {
	struct lines lines;
	struct map known; /* by hash: the length and the number */
	uint32_t frame_count;
	struct known_line recent[RECENT_LINES];
};

void batch_fini(struct batch *batch)
{
	vec_fini(&batch->tokens);
	vec_fini(&batch->frames);
	buf_fini(&batch->text);
	vec_fini(&batch->new_frames);
	arena_fini(&batch->names);
}

struct lexer *lexer_new(struct input *in)
{
	struct lexer *lexer = xcalloc(1, sizeof(*lexer));

	lexer->lines.in = in;
	return lexer;
}

void lexer_free(struct lexer *lexer)
{
	if (!lexer)
		return;
	lines_fini(&lexer->lines);
	map_fini(&lexer->known);
	free(lexer);
}

static bool learn_line(struct lexer *lexer, struct slice line, uint64_t hash, struct batch *batch)
{
	struct frame_text frame;

	if (!frame_text_parse_line(line, &frame))
		return false;
	frame.symbol = arena_copy(&batch->names, frame.symbol);
	frame.path = arena_copy(&batch->names, frame.path);
	vec_push(&batch->new_frames, frame);
	*map_put(&lexer->known, hash) = map_key((uint32_t)line.len, lexer->frame_count++);
	return true;
}

/* Adds @line to the batch's frames if it is one. Unless @is_clean it may hold a message. */
static inline bool add_frame(struct lexer *lexer, struct slice line, bool is_clean,
			     struct batch *batch)
{
	uint64_t hash = XXH3_64bits(line.ptr, line.len);
	struct known_line *recent = &lexer->recent[hash % RECENT_LINES];

	if (unlikely(recent->hash != hash || recent->len != line.len)) {
		const uint64_t *known = map_get(&lexer->known, hash);
		bool is_known = known && *known >> 32 == line.len;

		/* No message ends as a path does. */
		if (!is_known && !((is_clean || slice_ends_with(line, SLICE(")"))) &&
				   learn_line(lexer, line, hash, batch)))
			return false;
		*recent =
			(struct known_line){ hash, (uint32_t)line.len,
					     is_known ? (uint32_t)*known : lexer->frame_count - 1 };
	}
	vec_push(&batch->frames, recent->number);
	return true;
}

/* Takes frames straight from the input's buffer, and counts them. */
static size_t add_buffered_frames(struct lexer *lexer, struct batch *batch)
{
	struct slice text = input_peek(lexer->lines.in, 0);
	struct slice rest = text;
	const char *newline;
	size_t count = 0;

	while (frame_text_is_indented(rest) && (newline = slice_find(rest, '\n')) &&
	       add_frame(lexer, slice_between(rest.ptr, newline - (newline[-1] == '\r')), false,
			 batch)) {
		rest = slice_between(newline + 1, slice_end(rest));
		count++;
	}
	input_consume(lexer->lines.in, text.len - rest.len);
	return count;
}

static void add_text_token(struct batch *batch, enum token_kind kind, uint64_t line_number,
			   struct slice text)
{
	vec_push(&batch->tokens, (struct token){ line_number, kind, (uint32_t)batch->text.len,
						 (uint32_t)text.len });
	buf_add(&batch->text, text);
	buf_add_byte(&batch->text, '\n');
}

static void add_frames_token(struct batch *batch, uint64_t line_number, size_t count)
{
	vec_push(&batch->tokens,
		 (struct token){ line_number, TOKEN_FRAMES, (uint32_t)(batch->frames.len - count),
				 (uint32_t)count });
}

static bool add_line(struct lexer *lexer, struct batch *batch)
{
	struct lines *lines = &lexer->lines;
	uint32_t old_messages = intern_count(&lines->loss_messages);
	struct slice line;
	enum line_state state = lines_next(lines, &line);

	for (uint32_t i = old_messages; i < intern_count(&lines->loss_messages); i++)
		add_text_token(batch, TOKEN_LOSS_MESSAGE, lines->number,
			       intern_key(&lines->loss_messages, i));
	if (state == LINE_WHOLE && frame_text_is_indented(line) &&
	    add_frame(lexer, line, true, batch))
		add_frames_token(batch, lines->number, 1);
	else if (state == LINE_WHOLE)
		add_text_token(batch, TOKEN_LINE, lines->number, line);
	else if (state != LINE_NONE)
		add_text_token(batch, state == LINE_CUT ? TOKEN_CUT_LINE : TOKEN_LONG_LINE,
			       lines->number, line);
	return state != LINE_NONE;
}

bool lexer_fill(struct lexer *lexer, struct batch *batch)
{
	uint64_t last_line = lexer->lines.number + BATCH_LINES;

	batch->tokens.len = batch->frames.len = batch->text.len = batch->new_frames.len = 0;
	arena_fini(&batch->names);
	while (lexer->lines.number < last_line &&
	       batch->text.len + batch->names.size < BATCH_TEXT_SIZE && add_line(lexer, batch)) {
		size_t count = add_buffered_frames(lexer, batch);

		if (count)
			add_frames_token(batch, lexer->lines.number + 1, count);
		lexer->lines.number += count;
	}
	memset(buf_reserve(&batch->text, INPUT_PADDING), 0, INPUT_PADDING);
	return batch->tokens.len;
}
