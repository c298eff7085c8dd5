/* reading.h - perf's files and whole recording directories to the stream's records. */
#pragma once

#include "base/input.h"
#include "stream/writer.h"
#include "symbols/binary.h"

struct reading_options {
	/* The user's part. What a recording says of itself is filled in for each. */
	struct binary_search search;
	/* Gets the records. To bound memory its catalog is cleared now and then, */
	struct sink *sink;
	/* and so if it is a writer's, this must be that writer. */
	struct writer *writer;
	/* If set, all that it took to name the frames is saved here: see binaries_save(). */
	const char *save_dir;
};

struct reading;

/* Borrows what @options points to. */
struct reading *reading_new(const struct reading_options *options);
void reading_free(struct reading *reading);
DEFINE_AUTO(reading)

/*
 * @path is one of perf's files or directories, a recording directory, or a directory of those.
 * Damage is salvaged: it fails only for what cannot be opened or is of another kind.
 */
bool reading_add_path(struct reading *reading, const char *path, struct error *err);

/* The same for @in, which it takes over. @path is where that was opened, or "-". */
bool reading_add_input(struct reading *reading, struct input *in, const char *path,
		       struct error *err);

/* The same for the directory that the archive @pack_name was unpacked to. It then settles. */
bool reading_add_unpacked(struct reading *reading, const char *dir, const char *pack_name,
			  struct error *err);

/* Lists the binaries that were missing or wrong, and lets go of every file. More may be added. */
bool reading_settle(struct reading *reading, struct error *err);
