/*
 * timed.h - the runtime profilers' formats that say when each stack was seen.
 *
 * Damage is salvaged and reported through sink_lose().
 */
#pragma once

#include "base/input.h"
#include "import/stacks/source.h"

/* An attribute of the origin: every thread that lived for long has its tid in the samples. */
#define ORIGIN_THREADS "threads"

/* Whether @in starts as rbspy's --raw-file does, once it is unzipped. Nothing is consumed. */
bool rbspy_raw_is_next(struct input *in);

/* Fails only on a version of the format that is not known. */
bool rbspy_raw_read(struct input *in, const struct source *source, struct sink *sink,
		    struct error *err);

/*
 * py-spy's --format chrometrace. It has an event only where a thread's stack changed, so a sample
 * with a count above 1 is a stack that lasted. Fails only if @in is some other JSON.
 */
bool pyspy_trace_read(struct input *in, const struct source *source, struct sink *sink,
		      struct error *err);
