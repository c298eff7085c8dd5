/*
 * lexer.h - cuts the text into tokens, a batch at a time.
 *
 * The lines of call chains are nearly all the bytes. Each distinct one is parsed once and numbered,
 * and from then on is only that number. The lexer uses no catalog, so it can have a thread.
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

void batch_fini(struct batch *batch);

struct lexer;

/* Borrows @in. */
struct lexer *lexer_new(struct input *in);
void lexer_free(struct lexer *lexer);

/* Makes @batch the next tokens, or returns false at the end of the input. */
bool lexer_fill(struct lexer *lexer, struct batch *batch);
