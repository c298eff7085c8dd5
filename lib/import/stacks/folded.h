/*
 * folded.h - reads stacks that each have a number into samples: folded ones, "root;...;leaf
 * NUMBER", and those that bpftrace, bcc and DTrace print a frame to a line.
 *
 * What cannot be read is reported through sink_lose(). Each function fails only if the input is of
 * another kind. stack_table.h says what becomes of the numbers.
 */
#pragma once

#include "base/input.h"
#include "import/stacks/source.h"

/*
 * Takes every folded frame as it is written, but for a suffix such as "_[k]", which becomes a flag,
 * and for the leading fields of gProfiler's .col.
 */
bool folded_read(struct input *in, struct sink *sink, struct error *err);

/* The same for difffolded.pl's "root;...;leaf BEFORE AFTER". The sinks share one catalog. */
bool folded_read_pair(struct input *in, struct sink *before, struct sink *after, struct error *err);

/* Works out which profiler wrote @in, and takes pids, threads, files and lines from its frames. */
bool folded_read_source(struct input *in, const struct source *source, struct sink *sink,
			struct error *err);

/* Reads @in, for which sniff_is_multiline() holds. */
void multiline_read(struct input *in, const struct source *source, struct sink *sink);
