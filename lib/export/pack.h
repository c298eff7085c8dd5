/*
 * pack.h - makes one archive of a recording and all that names its frames.
 *
 * The recording is read once, to learn which binaries it touched. A slim copy of each is saved to
 * a scratch directory, and goes into the tar file as the recording's symbols/ folder.
 */
#pragma once

#include "stream/sink.h"
#include "symbols/binary.h"

/*
 * Packs @source, a recording directory or a perf.data, into the file @path: as zstd if its name
 * ends in "zst", else as gzip. What the recording lacks goes to @sink.
 */
bool pack_create(const char *source, const char *path, const struct binary_search *search,
		 struct sink *sink, struct error *err);
