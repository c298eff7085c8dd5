/* stripped.h - says where to get the symbols of a stripped binary that much of a profile is in. */
#pragma once

#include "stream/sink.h"

/* Zeroed is empty. */
struct stripped_time {
	VEC(uint64_t) by_dso; /* the weight of the samples that end in code without a symbol */
	uint64_t all;
};

void stripped_time_fini(struct stripped_time *time);

/* Takes any record, and counts the CPU samples. */
void stripped_time_add(struct stripped_time *time, const struct catalog *cat,
		       const struct record *rec);

/* Puts a note for each binary that has a fifth of the time or more. */
void stripped_time_advise(const struct stripped_time *time, struct sink *sink);
