/* decompress.h - gzip and zstd behind one interface. Joined members or frames are read in turn. */
#pragma once

#include "base/slice.h"

#define DECOMPRESS_MAGIC_LEN 4

struct decompressor;

/* For the data that starts with @head, or NULL if that is not compressed. */
struct decompressor *decompressor_new(struct slice head);
void decompressor_free(struct decompressor *dec);

/*
 * Takes bytes off @from and returns how many it wrote at @to. With 0, it needs more or has failed.
 */
size_t decompressor_run(struct decompressor *dec, struct slice *from, char *to, size_t room);

/* What is wrong with the data, or NULL. @at_end says that no more will come. */
const char *decompressor_damage(const struct decompressor *dec, bool at_end);
