/*
 * tar.h - the headers of a tar archive.
 *
 * It writes POSIX's pax format, and also reads GNU tar's. libarchive would do both, but linking it
 * statically takes in libxml2, ICU and nettle.
 */
#pragma once

#include "base/buf.h"
#include "base/input.h"

#define TAR_BLOCK_SIZE 512
#define TAR_END_SIZE (2 * TAR_BLOCK_SIZE) /* of zeros */

enum tar_kind { TAR_FILE, TAR_DIRECTORY, TAR_HARD_LINK, TAR_OTHER };

/* Zeroed is empty. */
struct tar_member {
	enum tar_kind kind;
	struct buf name, link;
	uint64_t size; /* of the contents that follow the header, without their padding */
	int64_t mtime;
};

void tar_member_fini(struct tar_member *member);

/* Appends the header of a file or directory that is private to its owner. */
void tar_add_header(struct buf *to, const struct tar_member *member);

static inline size_t tar_padding(uint64_t size)
{
	return (size_t)(-size % TAR_BLOCK_SIZE);
}

enum tar_state { TAR_MEMBER, TAR_END, TAR_CUT, TAR_DAMAGED };

/* Consumes the next header. The caller consumes the contents and their padding. */
enum tar_state tar_read_header(struct input *in, struct tar_member *member);
