/* chain.h - gathers the frames of one call chain after another. Zeroed is empty. */
#pragma once

#include "import/perftext/frame.h"

struct chain {
	VEC(frame_id) frames; /* leaf first; one more than STACK_MAX_DEPTH at most */
	size_t bare_frames;
	bool has_paths;
	enum frame_shape last_shape;

	VEC(struct numbered_frame) numbered;
	struct frame_binaries binaries;
};

void chain_fini(struct chain *chain);

/* Starts the next chain. */
void chain_clear(struct chain *chain);

void chain_add(struct chain *chain, const struct frame_text *frame, struct catalog *cat);

/* Gives @frames the next of the lexer's numbers, by which they can then be added. */
void chain_define(struct chain *chain, const struct frame_text *frames, size_t count,
		  struct catalog *cat);
void chain_add_numbers(struct chain *chain, const uint32_t *numbers, size_t count);

/* Readies @cat for a chain of just these numbers, which is coming. It changes nothing. */
void chain_prefetch(const struct chain *chain, const uint32_t *numbers, size_t count,
		    const struct catalog *cat);

/* Gives the last frame, which must exist, its source line. */
void chain_add_source(struct chain *chain, const struct source_text *source, struct catalog *cat);

static inline bool chain_is_too_deep(const struct chain *chain)
{
	return chain->frames.len > STACK_MAX_DEPTH;
}

/* Whether one frame lacks the path that others have. */
static inline bool chain_is_uneven(const struct chain *chain)
{
	return chain->bare_frames && chain->has_paths;
}

/* Turns the frames round into a stack. Only chain_clear() may follow. */
stack_id chain_finish(struct chain *chain, struct catalog *cat);
