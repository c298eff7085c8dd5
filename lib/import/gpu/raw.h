/*
 * raw.h - splits a file of raw GPU records (lib/guest/layout.h) into records and items.
 *
 * It steps over damage to the next good records. Files that were joined with cat are read in turn.
 */
#pragma once

#include "base/cursor.h"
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

/* Reads the items of a pack. Apart from @rest, it describes the last of them. */
struct raw_items {
	struct cursor rest;
	uint64_t ids[RAW_OPS], times_ns[RAW_OPS]; /* of the last item of each kind */
	uint64_t tid, correlation;
	uint64_t duration_ns;	/* of work or a wait */
	uint64_t device;	/* of a list, whose kind is its id */
	uint64_t blocks, bytes; /* of one of its entries */
};

struct raw_items raw_items_of(const struct raw_record *pack);

static inline void raw_add_difference(uint64_t *sum, uint64_t zigzag)
{
	*sum += zigzag >> 1 ^ -(zigzag & 1);
}

/* Returns what the next item is, and RAW_OP_END after the last. */
static inline enum raw_op raw_next_item(struct raw_items *items)
{
	struct cursor *rest = &items->rest;
	uint64_t first = cursor_varint(rest), operand = first / RAW_OPS;
	enum raw_op op = first % RAW_OPS;

	raw_add_difference(&items->ids[op], operand);
	if (op == RAW_OP_LAUNCH) {
		raw_add_difference(&items->correlation, cursor_varint(rest));
		raw_add_difference(&items->times_ns[op], cursor_varint(rest));
	} else if (op == RAW_OP_WORK || op == RAW_OP_WAIT) {
		raw_add_difference(&items->times_ns[op], cursor_varint(rest));
		items->duration_ns = cursor_varint(rest);
		/* The time of work is its end, which the next one's start is counted from. */
		if (op == RAW_OP_WORK)
			items->times_ns[op] += items->duration_ns;
	} else if (op == RAW_OP_THREAD) {
		items->tid = operand;
	} else if (op == RAW_OP_CORRELATION) {
		items->correlation = operand;
	} else if (op == RAW_OP_MEMORY) {
		items->ids[op] = operand;
		items->device = cursor_varint(rest);
		items->times_ns[op] = cursor_varint(rest);
	} else if (op == RAW_OP_BYTES) {
		items->blocks = cursor_varint(rest);
		items->bytes = cursor_varint(rest);
	}
	return cursor_ok(rest) ? op : RAW_OP_END;
}
