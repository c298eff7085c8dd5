/* merge.h - merges runtime stacks into perf's, process by process. */
#pragma once

#include "base/cli.h"
#include "stream/sink.h"

struct merge_options {
	bool scale;	   /* even where the samples could be joined by time */
	const char *event; /* perf's event to merge into, or NULL for its first */
	int64_t offset_ns; /* from the runtime profiler's clock to perf's, or UNKNOWN */
};

/* @files are perf's stream and then the runtime streams. docs/commands/merge-scale.md has the
 * rules. */
bool merge_files(const struct merge_options *options, struct cli_operands files, struct sink *out,
		 struct error *err);
