/* perf_reader.h - perf's files to the stream's records. */
#pragma once

#include "base/input.h"
#include "stream/writer.h"
#include "symbols/binary.h"

struct perf_reader_options {
	/* The user's part. What a recording says of itself is filled in for each. */
	struct binary_search search;
	/* Gets the records. To bound memory its catalog is cleared now and then, */
	struct sink *sink;
	/* and so if it is a writer's, this must be that writer. */
	struct writer *writer;
	/* If set, all that it took to name the frames is saved here: see binaries_save(). */
	const char *save_dir;
};

struct perf_reader;

/* Borrows what @options points to. */
struct perf_reader *perf_reader_new(const struct perf_reader_options *options);
void perf_reader_free(struct perf_reader *reader);
DEFINE_AUTO(perf_reader)

/*
 * @path is one of perf's files or directories.
 * Damage is salvaged: it fails only for what cannot be opened or is of another kind.
 */
bool perf_reader_add_path(struct perf_reader *reader, const char *path, struct error *err);

/* The same for @in, which it takes over. @path is where that was opened, or "-". */
bool perf_reader_add_input(struct perf_reader *reader, struct input *in, const char *path,
			   struct error *err);

/* Lists the binaries that were missing or wrong, and lets go of every file. More may be added. */
bool perf_reader_settle(struct perf_reader *reader, struct error *err);
