/*
 * gather.h - joins all the sources of a recording into one stream.
 *
 * The joining is the shell pipeline in pipelines/gather.sh. This side knows the recording: it
 * opens a pack, goes through the ranks, tells the pipeline which steps apply, and turns a stage
 * that failed into a loss.
 */
#pragma once

#include "base/input.h"
#include "base/output.h"
#include "symbols/binary.h"

enum gather_reader { GATHER_READER_AUTO, GATHER_READER_READ, GATHER_READER_PERF };

#define GATHER_READERS "auto|read|perf"

/* Zeroed is the defaults. Each is the option of that name in docs/commands/gather.md. */
struct gather_options {
	enum gather_reader reader;
	bool no_inline, keeps_idle, shows_interpreter, shows_dispatcher;
	struct binary_search search; /* --symfs, --kallsyms and --buildid-dir */
	const char *from, *to, *cut;
	bool uses_saved, only_detail;
};

/* Writes whole segments to @out, and does not finish it. A loss does not make it fail. */
bool gather_path(const struct gather_options *options, const char *path, struct output *out,
		 struct error *err);

/* The same for a pack that is already open. Call it while this process has one thread. */
bool gather_pack(const struct gather_options *options, struct input *pack, struct output *out,
		 struct error *err);

/*
 * Only the samples of perf's files, by the first reader that gets through each. @path is one such
 * file, or a directory that has those of @stem. Returns false if none of them could be read.
 */
bool gather_perf_files(const struct gather_options *options, const char *path, const char *stem,
		       struct output *out);
