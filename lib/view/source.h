/*
 * source.h - the text of a source file, but only if it is the text that ran.
 *
 * A profile has line numbers and no text. Beside a file that was edited since, they would blame the
 * wrong lines. So report stores a checksum of each of the user's files, and a file that has one is
 * judged by it alone, on any machine. A file without one must not have been touched since the
 * recording began, nor modified after the binary that was built from it.
 */
#pragma once

#include "view/view.h"

enum source_state {
	SOURCE_SAME,
	SOURCE_UNCHECKED, /* the profile has neither a checksum nor a date to judge it by */
	SOURCE_CHANGED,
	SOURCE_MISSING,
};

/* Zeroed is empty. */
struct source_file {
	enum source_state state;
	const char *why; /* what is wrong, to follow the file's name; NULL if it is the same */
	struct buf text; /* also of a file that changed: look at @state before showing it */
	VEC(size_t) line_ends;
};

/*
 * Reads the file of @site. If @directory is not NULL, it looks there first, by the longest end of
 * the recorded path that exists.
 */
void source_file_read(struct source_file *file, const struct profile *profile,
		      const struct site *site, const char *directory);
void source_file_fini(struct source_file *file);

static inline bool source_file_fits(const struct source_file *file)
{
	return file->state <= SOURCE_UNCHECKED;
}

/* Without its line end. Lines count from 1, and one that the file lacks is empty. */
struct slice source_file_line(const struct source_file *file, size_t number);

/* Puts a LABEL_SOURCE label for each file of the user's that is still as it was recorded. */
void source_put_checksums(const struct view *view, struct sink *sink);
