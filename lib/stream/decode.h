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
struct echo {
	unsigned __int128 text, mask;
	size_t len; /* 0: there is none */
	int64_t value;
};

/* Zeroed but for @cat is ready. */
struct decoder {
	struct catalog *cat;
	struct id_table ids[DEFINITION_KINDS];
	VEC(frame_id) frames;
	struct buf scratch;
	struct echo echoes[RECORD_OTHER][SCHEMA_MAX_FIELDS];
	struct echo definition_echoes[DEFINITION_KINDS][SCHEMA_MAX_FIELDS];
	struct record blank; /* copying it is cheaper than the `rep stos` of a memset() */

	/* The current line's spelled-out stack or frame, which waits for its DETAIL field. */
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
