/* script.h - runs `perf script` on a recording and parses its text, watching how perf ends. */
#pragma once

#include "base/error.h"
#include "stream/sink.h"

/* The source of the lost record that says that perf died, and so that another might do better. */
#define SCRIPT_LOST_SOURCE "perf"

struct script_options {
	const char *path;
	bool no_inline, source_lines;
};

/*
 * Uses the first perf of perf_list. If perf dies, its whole samples are kept and the rest is a
 * loss. Fails if it cannot be run, or refuses the file without printing a sample.
 */
bool script_read(const struct script_options *options, struct sink *sink, struct error *err);
