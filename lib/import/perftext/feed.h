/*
 * feed.h - runs the lexer a few batches ahead of the parser, on a thread of its own.
 *
 * Reading, decompressing and recognising lines are about half of the work.
 */
#pragma once

#include "import/perftext/lexer.h"

struct feed;

/* Borrows @in, which nothing else may use until feed_free(). */
struct feed *feed_new(struct input *in);

/* Waits for the batch that is being read, if the input has not ended. */
void feed_free(struct feed *feed);
DEFINE_AUTO(feed)

/* The next batch, borrowed until the next call; or NULL, which must end the calls. */
const struct batch *feed_next(struct feed *feed);
