/* lines.h - the lines of `perf script`'s stdout, with its messages taken out again. */
#pragma once

#include "base/buf.h"
#include "base/input.h"
#include "base/intern.h"

/* Set the first and zero the rest. */
struct lines {
	struct input *in;
	uint64_t number;	     /* of the last line read */
	struct buf joined;	     /* a line that a message broke in two */
	struct intern loss_messages; /* the first few that tell of a loss */
};

void lines_fini(struct lines *lines);

/* Whether lines_next() would give this whole line as it is. */
bool lines_is_plain(struct slice line);

/* As input_line(), but a line is also cut where perf died. It is borrowed until the next call. */
enum line_state lines_next(struct lines *lines, struct slice *line);
