/*
 * chain.h - gathers the frames of a call chain, which are nearly all the bytes of the text.
 *
 * Each distinct line is parsed once and remembered. Zeroed is empty.
 */
#pragma once

#include "base/map.h"
#include "perftext/frame.h"

struct chain {
	VEC(frame_id) frames;		    /* leaf first; one more than STACK_MAX_DEPTH at most */
	size_t shapes[SHAPE_WITH_PATH + 1]; /* how many frames have each */
	enum frame_shape last_shape;
	struct map known_lines;
	struct recent_line *recent_lines;
	struct frame_binaries binaries;
};

void chain_fini(struct chain *chain);

/* Starts the next chain. */
void chain_clear(struct chain *chain);

/* Adds the frame that @line was parsed into. An empty @line is not remembered. */
void chain_add(struct chain *chain, struct slice line, const struct frame_text *frame,
	       struct catalog *cat);

/* Adds the lines at the start of @text that can only be frames, takes them off, and counts them. */
size_t chain_add_lines(struct chain *chain, struct slice *text, struct catalog *cat);

/* Gives the last frame, which must exist, its source line. */
void chain_add_source(struct chain *chain, const struct source_text *source, struct catalog *cat);

static inline bool chain_is_too_deep(const struct chain *chain)
{
	return chain->frames.len > STACK_MAX_DEPTH;
}

/* Whether one frame lacks the path that others have. */
static inline bool chain_is_uneven(const struct chain *chain)
{
	return chain->shapes[SHAPE_BARE] && chain->shapes[SHAPE_WITH_PATH];
}

/* Turns the frames round into a stack. Only chain_clear() may follow. */
stack_id chain_finish(struct chain *chain, struct catalog *cat);
