/*
 * inflow.h - the records inside a file's compressed records.
 *
 * perf -z runs one zstd stream through the whole file and cuts it into records anywhere. Each part
 * builds on those before it, so after damage nothing can be read until a new stream starts.
 */
#pragma once

#include "base/buf.h"
#include "import/perfdata/decode.h"

/* Zeroed is empty. */
struct inflow {
	struct decompressor *decompressor; /* NULL until a stream starts */
	struct slice unread;
	struct buf window; /* the bytes from @start on are not consumed yet */
	size_t start;
	bool is_astray;	     /* @start need not be the start of a record */
	bool has_failed;     /* some stream could not be followed to its end */
	uint64_t lost_bytes; /* as compressed */
};

void inflow_fini(struct inflow *flow);

/* Borrows @compressed until inflow_next() has returned false. */
void inflow_add(struct inflow *flow, struct slice compressed);

/* A part of the stream may have been missed. */
void inflow_interrupt(struct inflow *flow);

/* The next whole record, which is borrowed until the next call. */
bool inflow_next(struct inflow *flow, const struct perf_events *events, struct perf_record *rec);

/* The start of a record whose rest has not come. */
static inline struct slice inflow_unfinished(const struct inflow *flow)
{
	return slice_skip(buf_slice(&flow->window), flow->start);
}
