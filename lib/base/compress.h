/* compress.h - gzip or zstd, written to an output. */
#pragma once

#include "base/output.h"

enum compression { COMPRESSION_GZIP, COMPRESSION_ZSTD };

struct compressor;

/* Borrows @out. */
struct compressor *compressor_new(enum compression kind, struct output *out);
void compressor_free(struct compressor *comp);
DEFINE_AUTO(compressor)

/* A failure sticks, until compressor_finish() reports it. */
void compressor_add(struct compressor *comp, struct slice bytes);

/* Ends the compressed data and finishes the output. */
bool compressor_finish(struct compressor *comp, struct error *err);
