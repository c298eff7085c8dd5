/* inliner.h - adds the inlined frames that perf did not print, from this machine's binaries. */
#pragma once

#include "stream/catalog.h"

struct inliner;

/*
 * Borrows @cat. A return address names the call before it, unless @as_printed: that is how
 * stackcollapse-perf.pl asks addr2line.
 */
struct inliner *inliner_new(struct catalog *cat, bool as_printed);
void inliner_free(struct inliner *inliner);

/* A frame stays as it is unless its binary still has that symbol at that address. */
stack_id inliner_expand(struct inliner *inliner, stack_id id);
