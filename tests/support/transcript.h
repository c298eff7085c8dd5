/* transcript.h - what `read` makes of some bytes, as text that a test can compare. */
#pragma once

#include "base/buf.h"
#include "base/input.h"
#include "stream/sink.h"

/* Zeroed is empty. */
struct transcript {
	/*
	 * A line each: "TIME COMM EVENT WEIGHT STACK", or for a launch "TIME COMM launch ID STACK".
	 * A frame is its symbol, or else "BINARY@ADDRESS".
	 */
	struct buf samples;
	struct buf losses;
	size_t largest_catalog; /* in bytes */
	struct sink sink;
};

void transcript_fini(struct transcript *transcript);

/* @bytes as an input named "forged" that can seek, and so is not copied to the disk. */
struct input *transcript_input(struct slice bytes);

/* Reads the perf.data @bytes in place of what @transcript held, and returns its samples. */
const char *transcript_read(struct transcript *transcript, struct slice bytes);
