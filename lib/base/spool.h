/*
 * spool.h - any number of items of one size, kept in bounded memory and read back in order.
 *
 * What does not fit goes to a nameless file under $TMPDIR. A failure there sticks: add and read
 * everything, then check spool_ok().
 */
#pragma once

#include "base/error.h"

struct spool;

typedef int spool_order(const void *a, const void *b);

/* With a NULL @order the items come back as they were added. */
struct spool *spool_new(size_t item_size, spool_order *order);
void spool_free(struct spool *spool);
DEFINE_AUTO(spool)

void spool_add(struct spool *spool, const void *item);

/* Starts reading from the first item, again if need be. Nothing may be added afterwards. */
void spool_rewind(struct spool *spool);

/* The next item, borrowed until the next call, or NULL. */
const void *spool_next(struct spool *spool);

bool spool_ok(const struct spool *spool, struct error *err);
