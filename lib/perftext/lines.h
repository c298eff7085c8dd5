/* lines.h - the lines of `perf script`'s stdout, with its messages taken out again. */
#pragma once

#include "base/buf.h"
#include "base/input.h"
#include "perftext/chain.h"
#include "stream/sink.h"

/* Set the first two and zero the rest. */
struct lines {
	struct input *in;
	struct sink *sink; /* gets a note for each message that tells of a loss */
	uint64_t number;   /* of the last line read */
	struct buf joined; /* a line that a message broke in two */
};

void lines_fini(struct lines *lines);

/* As input_line(). The line is borrowed until the next call, and padded likewise. */
enum line_state lines_next(struct lines *lines, struct slice *line);

/* Moves the frames that come next into @chain, and says whether there were any. */
bool lines_feed_chain(struct lines *lines, struct chain *chain);
