/*
 * ahead.h - fills a ring of batches on a thread of its own, while the caller uses the earlier ones.
 *
 * The batches are the caller's, and known here by their places in the ring. A short input is done
 * before a thread would have started, so the first two are filled by the caller itself.
 */
#pragma once

#include <stdbool.h>

#include "base/mem.h"

/* Fills the batch at @place anew. Returns its size in bytes, which is 0 at the end of the input. */
typedef size_t ahead_filler(void *context, size_t place);

struct ahead;

/* No batch is filled while those that wait have @max_bytes. */
struct ahead *ahead_new(size_t places, size_t max_bytes, ahead_filler *fill, void *context);

/* Waits for the batch that is being filled. */
void ahead_free(struct ahead *ahead);

/* Gives the place of the next batch, which is the caller's until the next call. False at the end.
 */
bool ahead_next(struct ahead *ahead, size_t *place);

/* For the filler: waits until the caller needs this batch, so that what both use may be changed. */
void ahead_catch_up(struct ahead *ahead);
