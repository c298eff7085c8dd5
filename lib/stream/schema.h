/* schema.h - the fields of each kind of line, which the reader and the writer both follow. */
#pragma once

#include "stream/record.h"

#define STREAM_VERSION 1
#define STREAM_MAGIC "#perfpipe "
#define SCHEMA_MAX_FIELDS 14

enum field_type {
	FIELD_END,
	FIELD_TIME,   /* int64_t nanoseconds */
	FIELD_NUMBER, /* int64_t */
	FIELD_WEIGHT, /* uint64_t, never unknown */
	FIELD_HEX,    /* uint64_t */
	FIELD_LINE,   /* uint32_t */
	FIELD_REAL,   /* double */
	FIELD_TEXT,   /* name_id */
	FIELD_FLAGS,  /* uint64_t of enum frame_flag */
	FIELD_FRAMES, /* stack_id, as the list of its frames */
	FIELD_DETAIL, /* completes the line's expanded stack or frame, and has no member */

	/* Ids, in the order of definition_schemas[]. */
	FIELD_EVENT,
	FIELD_DSO,
	FIELD_FRAME,
	FIELD_STACK,
};

#define DEFINITION_KINDS 4

struct field {
	uint8_t type;
	uint8_t offset; /* in struct record, or in union definition */
};

struct schema {
	char word[8]; /* padded with NUL, so that it can be compared or copied as one number */
	uint8_t word_len;
	uint8_t required; /* how many fields a line must have */
	struct field fields[SCHEMA_MAX_FIELDS + 1];
};

/* What follows the id in a definition. */
union definition {
	struct event event;
	struct dso dso;
	struct frame frame;
	stack_id stack;
};

#define WORD(text) text, sizeof(text) - 1

/* clang-format off */
#define IN_RECORD(type, member) { FIELD_##type, offsetof(struct record, member) }
#define IN_DEFINITION(type, member) { FIELD_##type, offsetof(union definition, member) }
#define DETAIL { FIELD_DETAIL, 0 }

#define GPU_WORK_FIELDS \
	IN_RECORD(TIME, gpu.start_ns), IN_RECORD(TIME, gpu.end_ns), IN_RECORD(NUMBER, gpu.pid), \
	IN_RECORD(NUMBER, gpu.correlation), IN_RECORD(NUMBER, gpu.device), \
	IN_RECORD(NUMBER, gpu.stream), IN_RECORD(NUMBER, gpu.graph), IN_RECORD(NUMBER, gpu.node)

static const struct schema record_schemas[RECORD_OTHER] = {
	[RECORD_SAMPLE] = { WORD("sample"), 9, {
		IN_RECORD(TIME, sample.time_ns), IN_RECORD(NUMBER, sample.pid),
		IN_RECORD(NUMBER, sample.tid), IN_RECORD(NUMBER, sample.cpu),
		IN_RECORD(EVENT, sample.event), IN_RECORD(WEIGHT, sample.count),
		IN_RECORD(WEIGHT, sample.weight), IN_RECORD(STACK, sample.stack),
		IN_RECORD(TEXT, sample.comm), IN_RECORD(NUMBER, sample.device),
		IN_RECORD(NUMBER, sample.stream), IN_RECORD(TIME, sample.launch_ns),
		IN_RECORD(NUMBER, sample.bytes), DETAIL,
	} },
	[RECORD_LAUNCH] = { WORD("launch"), 7, {
		IN_RECORD(TIME, launch.time_ns), IN_RECORD(NUMBER, launch.pid),
		IN_RECORD(NUMBER, launch.tid), IN_RECORD(NUMBER, launch.correlation),
		IN_RECORD(TEXT, launch.api), IN_RECORD(STACK, launch.stack),
		IN_RECORD(TEXT, launch.comm), DETAIL,
	} },
	[RECORD_KERNEL] = { WORD("kernel"), 11, {
		GPU_WORK_FIELDS, IN_RECORD(TEXT, gpu.grid), IN_RECORD(TEXT, gpu.block),
		IN_RECORD(FRAME, gpu.name), DETAIL,
	} },
	[RECORD_MEMCPY] = { WORD("memcpy"), 10, {
		GPU_WORK_FIELDS, IN_RECORD(NUMBER, gpu.bytes), IN_RECORD(TEXT, gpu.direction),
	} },
	[RECORD_MEMSET] = { WORD("memset"), 9, {
		GPU_WORK_FIELDS, IN_RECORD(NUMBER, gpu.bytes),
	} },
	[RECORD_CAPTURE] = { WORD("capture"), 4, {
		IN_RECORD(NUMBER, capture.pid), IN_RECORD(NUMBER, capture.graph),
		IN_RECORD(NUMBER, capture.node), IN_RECORD(STACK, capture.stack), DETAIL,
	} },
	[RECORD_RANGE] = { WORD("range"), 5, {
		IN_RECORD(TIME, range.start_ns), IN_RECORD(TIME, range.end_ns),
		IN_RECORD(NUMBER, range.pid), IN_RECORD(NUMBER, range.tid),
		IN_RECORD(TEXT, range.name),
	} },
	[RECORD_COUNTER] = { WORD("counter"), 5, {
		IN_RECORD(TIME, counter.time_ns), IN_RECORD(TEXT, counter.source),
		IN_RECORD(TEXT, counter.quantity), IN_RECORD(REAL, counter.value),
		IN_RECORD(TEXT, counter.unit),
	} },
	[RECORD_LABEL] = { WORD("label"), 3, {
		IN_RECORD(NUMBER, label.pid), IN_RECORD(TEXT, label.key), IN_RECORD(TEXT, label.value),
	} },
	[RECORD_LOST] = { WORD("lost"), 5, {
		IN_RECORD(TIME, lost.time_ns), IN_RECORD(NUMBER, lost.pid),
		IN_RECORD(TEXT, lost.source), IN_RECORD(NUMBER, lost.count),
		IN_RECORD(TEXT, lost.reason), IN_RECORD(TEXT, lost.what),
	} },
	[RECORD_NOTE] = { WORD("note"), 2, {
		IN_RECORD(TEXT, note.source), IN_RECORD(TEXT, note.text),
	} },
};

static const struct schema definition_schemas[DEFINITION_KINDS] = {
	{ WORD("event"), 2, {
		IN_DEFINITION(TEXT, event.name), IN_DEFINITION(TEXT, event.unit),
		IN_DEFINITION(TEXT, event.kind_word),
	} },
	{ WORD("dso"), 1, { IN_DEFINITION(TEXT, dso.path), IN_DEFINITION(TEXT, dso.build_id) } },
	{ WORD("frame"), 4, {
		IN_DEFINITION(FLAGS, frame.flags), IN_DEFINITION(DSO, frame.dso),
		IN_DEFINITION(HEX, frame.address), IN_DEFINITION(TEXT, frame.symbol),
		IN_DEFINITION(HEX, frame.offset), IN_DEFINITION(TEXT, frame.file),
		IN_DEFINITION(LINE, frame.line),
	} },
	{ WORD("stack"), 1, { IN_DEFINITION(FRAMES, stack) } },
};

#undef WORD
#undef IN_RECORD
#undef IN_DEFINITION
#undef DETAIL
#undef GPU_WORK_FIELDS
/* clang-format on */

/*
 * The tables are here so that the compiler can see them. A SPECIALISED function that is called
 * with one of them, and goes over it with for_each_field(), becomes straight code for that kind.
 * That takes a fifth off the time of a filter.
 */
#define SPECIALISED static inline __attribute__((always_inline))
/* clang-format off */
#define for_each_field(schema, i) \
	_Pragma("GCC unroll 14") \
	for (size_t (i) = 0; (i) < SCHEMA_MAX_FIELDS; (i)++) \
		if ((schema)->fields[i].type != FIELD_END)
/* clang-format on */

/* The place of an id's type in definition_schemas[]. */
static inline size_t definition_kind(enum field_type type)
{
	return type - FIELD_EVENT;
}
