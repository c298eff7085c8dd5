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
	FIELD_DETAIL, /* completes the line's spelled-out stack or frame, and has no member */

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

extern const struct schema record_schemas[RECORD_OTHER];
extern const struct schema definition_schemas[DEFINITION_KINDS];

/* The place of an id's type in definition_schemas[]. */
static inline size_t definition_kind(enum field_type type)
{
	return type - FIELD_EVENT;
}
