/* build_id.h - the GNU build id, which tells one build of a binary from another. */
#pragma once

#include "base/slice.h"

#define BUILD_ID_MAX 20 /* perf keeps no more */

struct build_id {
	char hex[2 * BUILD_ID_MAX + 1]; /* empty if there is none */
};

/* Bytes that are all zero are no id. */
struct build_id build_id_from_bytes(struct slice bytes);

/* The id in a file of bare ELF notes, such as /sys/kernel/notes. */
struct build_id build_id_from_notes_file(const char *path);

static inline bool build_id_is_known(const struct build_id *id)
{
	return id->hex[0] != '\0';
}

/* Whether both are known and the same, but for the zeros that older perfs pad with. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);

/* @id as it was before any such padding. The linkers make ids of 8, 16 and 20 bytes. */
struct build_id build_id_unpadded(const struct build_id *id);
