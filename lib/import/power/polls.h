/*
 * polls.h - which GPU each row of an nvidia-smi log is of, where no column says.
 *
 * A poll is a row for each GPU, always in the same order, and all within moments of each other.
 */
#pragma once

#include "stream/record.h"

struct poll_row {
	int64_t time_ns; /* or UNKNOWN */
	name_id model;	 /* or 0 */
};

struct polls {
	VEC(struct poll_row) rows;
};

/* How many rows make a poll, going by their times, or else by the cycle of the models' names. */
size_t polls_guess_size(const struct polls *polls);

/*
 * The number of rows from @start up to the next poll of @size rows that is plain to see, or up to
 * the end. Unless that is a multiple of @size, a row is missing among them.
 */
size_t polls_stretch(const struct polls *polls, size_t start, size_t size);
