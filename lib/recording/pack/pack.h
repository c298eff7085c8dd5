/* pack.h - a recording and all that names its frames, in one archive. See docs/commands/pack.md. */
#pragma once

#include "import/perfdata/reading.h"

/* The file PACK_MARK_FILE holds this, the version and a newline. */
#define PACK_MARK "perfpipe pack "
#define PACK_VERSION 1

/*
 * Packs @source, a recording directory or a perf.data, into the file @path: as zstd if its name
 * ends in "zst", else as gzip. What the recording lacks goes to @sink.
 */
bool pack_create(const char *source, const char *path, const struct binary_search *search,
		 struct sink *sink, struct error *err);

/*
 * Unpacks @in into @dir, which must be absent or empty, and writes nothing outside it. A pack that
 * is cut or damaged gives up what comes before, less the symbols if it is damaged, and the loss
 * goes to @sink. After a refusal @dir is as it was.
 */
bool pack_extract(struct input *in, const char *dir, struct sink *sink, struct error *err);

/* reading_add_path(), which then also takes a pack. @sink is that of @reading. */
bool pack_read_path(struct reading *reading, const char *path, struct sink *sink,
		    struct error *err);
