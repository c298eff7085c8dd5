/* decode.h - one line of the stream to a record or a definition. It is the reader's inner part. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "stream/schema.h"

/* From a segment's ids of one kind to the catalog's. Values are the id plus one. */
struct id_table {
	VEC(uint32_t) dense;
	struct map sparse;
};

/*
 * A short field of the last line of its kind. Pids, threads and names mostly repeat, and one masked
 * comparison finds that in place of reading them again.
 */
struct last_field {
	unsigned __int128 text, mask;
	size_t len; /* 0: there is none */
	int64_t value;
};

/* Zeroed but for @cat is ready. */
struct decoder {
	struct catalog *cat;
	struct id_table ids[DEFINITION_KINDS];
	VEC(frame_id) frames;	/* of the last stack that was defined, */
	struct buf last_list;	/* its text, if that can still be relied on, */
	VEC(size_t) frame_ends; /* and where each id and its comma end there */
	struct buf scratch;
	struct last_field last_fields[RECORD_OTHER][SCHEMA_MAX_FIELDS];
	struct last_field definition_last_fields[DEFINITION_KINDS][SCHEMA_MAX_FIELDS];
	struct record blank; /* copying it is cheaper than the `rep stos` of a memset() */

	/* The current line's expanded stack or frame, which waits for its DETAIL field. */
	const struct field *expanded_field;
	struct slice expanded_symbols, expanded_detail;
};

enum decoded { DECODED_RECORD, DECODED_DEFINITION, DECODED_DAMAGE };

void decoder_fini(struct decoder *dec);

/* Forgets the ids, as a new segment starts. */
void decoder_reset(struct decoder *dec);

/*
 * @line is followed by its line end and INPUT_PADDING bytes. Unless it is a definition, rec->kind
 * is set even when it is damaged. rec->origin is left alone.
 */
enum decoded decoder_line(struct decoder *dec, struct slice line, struct record *rec);
