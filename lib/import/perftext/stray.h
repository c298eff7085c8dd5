/* stray.h - lines of perf's text that are held until the next one shows what they were. */
#pragma once

#include "base/buf.h"
#include "import/perftext/frame.h"
#include "import/perftext/header.h"

/*
 * A run of lines that mean nothing alone. What they are depends on the line after them: the start
 * of a name with a newline in it, a header with few columns, a message, or damage. Zeroed is none.
 */
struct stray {
	uint64_t count, first_line;
	struct buf text; /* joined by newlines; only the last line once they grow long */
	size_t last_start;
	bool is_whole;	  /* @text has them all */
	bool is_prose;	  /* each reads as a message */
	bool is_warning;  /* and the first starts as one of perf's */
	bool is_indented; /* each starts with a space, as a trailer does */
};

void stray_fini(struct stray *stray);
void stray_add(struct stray *stray, struct slice line, uint64_t number);
struct slice stray_last_line(const struct stray *stray);

/* Whether the lines are few enough bytes to be the start of a thread's name. */
bool stray_may_start_comm(const struct stray *stray);

/*
 * This and the next read the lines and @line as one line, with a newline in the thread's name or in
 * the path. The result is borrowed until @stray next changes.
 */
bool stray_join_header(struct stray *stray, struct slice line, unsigned last_columns,
		       struct header *header);
bool stray_join_frame(struct stray *stray, struct slice line, struct frame_text *frame);
