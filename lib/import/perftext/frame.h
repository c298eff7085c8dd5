/*
 * frame.h - a frame as `perf script` prints it, and the source line that may follow.
 *
 *	ADDRESS [SYMBOL[+0xOFFSET]] [(PATH[+0xOFFSET]) | (inlined)]
 *
 * See sample__fprintf_callchain() in perf's util/evsel_fprintf.c.
 */
#pragma once

#include <ctype.h>

#include "stream/catalog.h"

#define FRAME_ADDRESS_WIDTH 16
#define FRAME_EXPANDED_ADDRESS_END 20 /* a tab of four columns or more, then "%16x" */

/* All frames of a sample have the same columns, so one that lacks its path there is broken. */
enum frame_shape {
	SHAPE_EITHER, /* inlined, or ending in parentheses that may belong to the symbol */
	SHAPE_BARE = 1 << 0,
	SHAPE_WITH_PATH = 1 << 1,
};

/* The slices point into the line, and are empty for "[unknown]". */
struct frame_text {
	uint64_t address, offset;
	struct slice symbol, path;
	bool has_offset, is_inlined;
	bool has_blank_name; /* not even "[unknown]": @symbol is a space, or empty before an offset
			      */
	enum frame_shape shape;
};

/* Reads "ADDRESS ...", with any white space around it. */
bool frame_text_parse(struct slice text, struct frame_text *frame);

/*
 * Whether @text starts as a line of a call chain does: with a tab, or with the spaces that it was
 * expanded to. A padded COMM, or the address of a sample that is one line, ends sooner.
 * Android's simpleperf once put the tab after the address instead.
 */
static inline bool frame_text_is_indented(struct slice text)
{
	if (text.len && text.ptr[0] == '\t')
		return true;
	if (text.len > FRAME_ADDRESS_WIDTH && text.ptr[FRAME_ADDRESS_WIDTH] == '\t')
		return isxdigit((unsigned char)text.ptr[FRAME_ADDRESS_WIDTH - 1]);
	if (text.len < FRAME_EXPANDED_ADDRESS_END || text.ptr[0] != ' ')
		return false;

	size_t i = 0;

	while (i < FRAME_EXPANDED_ADDRESS_END && text.ptr[i] == ' ')
		i++;
	while (i < FRAME_EXPANDED_ADDRESS_END && isxdigit((unsigned char)text.ptr[i]))
		i++;
	return i == FRAME_EXPANDED_ADDRESS_END;
}

/* Reads a line of a call chain. With a path to show that it is one, any indent will do. */
bool frame_text_parse_line(struct slice line, struct frame_text *frame);

/* The same for a line that may have lost its indent, where the lines before it call for a frame. */
bool frame_text_parse_pasted(struct slice line, struct frame_text *frame);

/* Whether @frame ends in a way that shows that none of it was cut off. */
bool frame_text_is_complete(const struct frame_text *frame);

/* What each path says of its frames, worked out once. Zeroed is empty. */
struct frame_binaries {
	struct intern paths;
	VEC(struct known_binary) list;
};

void frame_binaries_fini(struct frame_binaries *binaries);

/* Adds the binary of @text to @cat, but not yet the frame. @symbol is the id of its symbol. */
struct frame frame_text_resolve(const struct frame_text *text, name_id symbol,
				struct frame_binaries *binaries, struct catalog *cat);

struct source_text {
	struct slice file; /* empty where perf prints "libc.so.6[2724a]" for want of one */
	uint32_t line;
	bool is_inlined; /* with source lines, perf prints "(inlined)" here */
};

/* Reads "  kiln.c:11". */
bool source_text_parse(struct slice line, struct source_text *source);

/* @frame with the file and line of @source. */
frame_id source_text_add(const struct source_text *source, frame_id frame, struct catalog *cat);
