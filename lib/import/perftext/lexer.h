/*
 * lexer.h - cuts the text into tokens, a batch at a time.
 *
 * The lines of call chains are nearly all the bytes. Each distinct one is parsed once and numbered,
 * and from then on is only that number. Reading, decompressing and recognising lines are about
 * half of the work and need no catalog, so they run a few batches ahead on a thread of their own.
 */
#pragma once

#include "base/buf.h"
#include "base/input.h"
#include "import/perftext/frame.h"

enum token_kind {
	TOKEN_FRAMES,
	TOKEN_LINE, /* any other whole line */
	TOKEN_CUT_LINE,
	TOKEN_LONG_LINE, /* without its text */
	TOKEN_LOSS_MESSAGE,
};

struct token {
	uint64_t line_number; /* of its first line */
	enum token_kind kind;
	uint32_t start, len; /* in the batch's @frames for TOKEN_FRAMES, else in its @text */
};

/* Zeroed is empty. */
struct batch {
	VEC(struct token) tokens;
	VEC(uint32_t) frames;
	struct buf text; /* a newline follows each line, and INPUT_PADDING bytes the last */
	VEC(struct frame_text) new_frames; /* they take the next numbers, from 0 */
	struct arena names;		   /* of those */
};

struct lexer;

/* Borrows @in, which nothing else may use until lexer_free(). */
struct lexer *lexer_new(struct input *in);

/* Waits for the batch that is being read, if the input has not ended. */
void lexer_free(struct lexer *lexer);
DEFINE_AUTO(lexer)

/* The next batch, borrowed until the next call; or NULL, which must end the calls. */
const struct batch *lexer_next(struct lexer *lexer);
