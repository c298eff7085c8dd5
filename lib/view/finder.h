/*
 * finder.h - finds frames by any name that a command prints for them.
 *
 * One frame is "score" in the stream, "etl.py:score" in top, "score (etl.py:12)" in the summary and
 * "etl.py:score:12" in fold --lines. A pattern that is one of a frame's names in full finds that
 * frame. Otherwise it is matched against the symbol, and against the shown name if it has that
 * name's ':' or '['. So "train" finds the function train(), and not all of train.py.
 */
#pragma once

#include "view/own.h"

/* What stacks with no frame of the user's are charged to. As a pattern it finds them. */
#define NO_OWN_CODE "[no own code]"

/* Zeroed but for the first two is empty. */
struct finder {
	struct functions *functions;
	struct own *own;
	struct patterns patterns;

	/* The rest is private. */
	bool wants_no_own_code;
	bool has_punctuation; /* without which no pattern is a line's name, or one of fold's */
	uint8_t least;	      /* the enum match that counts */
	VEC(uint8_t) by_site, by_frame;
};

bool finder_compile(struct finder *finder, const struct cli_words *texts, struct error *err);
void finder_fini(struct finder *finder);

/*
 * For a view that has read all of its input: if some frame in the catalog has a pattern as its
 * whole name, only such frames are found from now on, so that "load" is not "load_all" too.
 */
void finder_prefer_whole_names(struct finder *finder);

bool finder_finds_frame(struct finder *finder, frame_id frame);

/* Whether @stack is wanted for having none of the user's code. */
bool finder_finds_unowned(struct finder *finder, struct stack stack);

/* Whether it finds a frame of @stack, or the stack as a whole. */
bool finder_finds_stack(struct finder *finder, struct stack stack);
