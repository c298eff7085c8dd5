/*
 * raw.h - splits a file of raw GPU records (lib/guest/layout.h) into records.
 *
 * It steps over damage to the next good records. Files that were joined with cat are read in turn.
 */
#pragma once

#include "base/input.h"
#include "guest/layout.h"

/* Set @in and zero the rest. */
struct raw_reader {
	struct input *in;
	struct slice ahead; /* peeked at, and not yet given out */
	size_t peeked;
	uint64_t damaged_bytes; /* stepped over so far */
};

struct raw_record {
	enum raw_kind kind;
	struct slice bytes; /* no shorter than its struct; borrowed until the next call */
};

/* The record as a `struct raw_NAME`. It is a copy, since the bytes need not be aligned. */
#define RAW_FIELDS(record, name)                                        \
	({                                                              \
		struct raw_##name fields_;                              \
		memcpy(&fields_, (record)->bytes.ptr, sizeof(fields_)); \
		fields_;                                                \
	})

/* The text that ends a record, from `struct raw_NAME`'s @member on. */
#define RAW_TAIL(record, name, member) \
	raw_text(slice_skip((record)->bytes, offsetof(struct raw_##name, member)))

/* The text in a field of fixed size. */
#define RAW_FIXED(field) raw_text((struct slice){ (field), sizeof(field) })

static inline struct slice raw_text(struct slice room)
{
	return slice_head(room, strnlen(room.ptr, room.len));
}

enum raw_start {
	RAW_START_OK,
	RAW_START_NONE, /* the input has ended */
	RAW_START_CUT,
	RAW_START_FOREIGN,
	RAW_START_NEWER,
};

enum raw_start raw_read_header(struct raw_reader *reader, struct raw_header *header);

/* Returns false at the end of the input, or at the next file's header. */
bool raw_read_record(struct raw_reader *reader, struct raw_record *record);
