/* sniff.h - tells kinds of input apart, so that the wrong tool can name the right one. */
#pragma once

#include "base/input.h"

#define DTRACE_HISTOGRAM_HEADING "--- Distribution ---"

enum input_kind {
	KIND_EMPTY,
	KIND_STREAM,
	KIND_PERF_DATA,
	KIND_PERF_TEXT,
	KIND_FOLDED,	  /* or any other stacks with a number each: see sniff_is_multiline() */
	KIND_FOLDED_PAIR, /* with two numbers a line, as from difffolded.pl */
	KIND_JSON,
	KIND_PACK,
	KIND_GPU_RECORDS,
	KIND_POWER_LOG,
	KIND_OTHER_TEXT,
	KIND_OTHER_BINARY,
};

/* A guess from the first lines, which are not consumed. If they end in CR, @in is told so. */
enum input_kind sniff_input(struct input *in);

/* Whether @in has stacks of a frame a line, as bpftrace, bcc and DTrace print them. */
bool sniff_is_multiline(struct input *in);

/* Fills @err with what @in is and the command that reads it. Returns false. */
bool sniff_refuse(const struct input *in, enum input_kind kind, struct error *err);
