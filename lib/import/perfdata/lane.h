/*
 * lane.h - the records of one file, in the order that they were written, with the compressed ones
 * unpacked and the damage stepped over. A recording has one lane, or with --threads one a CPU.
 */
#pragma once

#include "base/input.h"
#include "import/perfdata/inflow.h"
#include "stream/sink.h"

struct lane {
	struct input *in;
	uint64_t offset;       /* in the file */
	uint64_t end;	       /* UINT64_MAX: where the input ends */
	uint64_t payload_size; /* to be skipped next */
	struct inflow inflow;
	bool has_ended;

	uint64_t damaged_bytes, damaged_places, first_damage;
	uint32_t cut_type; /* of the record that the input ended in, if that much came */
	bool is_cut;
};

/* Takes over @in, which is at its first byte, and reads the bytes from @start to @end. */
void lane_init(struct lane *lane, struct input *in, uint64_t start, uint64_t end);
void lane_fini(struct lane *lane);

/* The next record, which is borrowed until the next call. */
bool lane_next(struct lane *lane, const struct perf_events *events, struct perf_record *rec);

/* What follows the last record, up to @limit bytes. The record is no longer valid. */
struct slice lane_payload(struct lane *lane, size_t limit);

/* After the last record: says what could not be read. */
void lane_report(const struct lane *lane, struct sink *sink);
