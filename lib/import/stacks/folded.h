/*
 * folded.h - reads folded stacks, "root;...;leaf NUMBER", into samples.
 *
 * Lines that are no such thing are reported through sink_lose(). Both functions fail only if the
 * input is of another kind.
 */
#pragma once

#include "base/input.h"
#include "import/stacks/source.h"

/*
 * Takes every frame as it is written, but for a suffix such as "_[k]", which becomes a flag, and
 * for the leading fields of gProfiler's .col. The weights are the file's numbers.
 */
bool folded_read(struct input *in, struct sink *sink, struct error *err);

/* Works out which profiler wrote @in, and takes pids, threads, files and lines from its frames. */
bool folded_read_source(struct input *in, const struct source *source, struct sink *sink,
			struct error *err);
