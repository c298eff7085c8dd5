/*
 * data_file.h - the records of one file, in the order that they were written, with the compressed
 * ones unpacked and the damage stepped over. A recording has one such file, or with --threads one a
 * CPU.
 */
#pragma once

#include "base/buf.h"
#include "base/input.h"
#include "import/perfdata/decode.h"
#include "stream/sink.h"

/*
 * The records inside a file's compressed records. perf -z runs one zstd stream through the whole
 * file and cuts it into records anywhere. Each part builds on those before it, so after damage
 * nothing can be read until a new stream starts.
 */
struct unpacker {
	struct decompressor *decompressor; /* NULL until a stream starts */
	struct slice unread;
	struct buf window; /* the bytes from @start on are not consumed yet */
	size_t start;
	bool needs_search;   /* @start need not be the start of a record */
	bool has_failed;     /* some stream could not be followed to its end */
	uint64_t lost_bytes; /* as compressed */
};

struct data_file {
	struct input *in;
	uint64_t offset;       /* in the file */
	uint64_t end;	       /* UINT64_MAX: where the input ends */
	uint64_t payload_size; /* to be skipped next */
	struct unpacker unpacker;
	bool has_ended;

	uint64_t damaged_bytes, damaged_places, first_damage;
	uint32_t cut_type; /* of the record that the input ended in, if that much came */
	bool is_cut;
};

/* Takes over @in, which is at its first byte, and reads the bytes from @start to @end. */
void data_file_init(struct data_file *data, struct input *in, uint64_t start, uint64_t end);
void data_file_fini(struct data_file *data);

/* The next record, which is borrowed until the next call. */
bool data_file_next(struct data_file *data, const struct perf_events *events,
		    struct perf_record *rec);

/* What follows the last record, up to @limit bytes. The record is no longer valid. */
struct slice data_file_payload(struct data_file *data, size_t limit);

/* After the last record: says what could not be read. */
void data_file_report(const struct data_file *data, struct sink *sink);
