/* tally.h - what the kernel and perf themselves say that a recording lacks. Zeroed is empty. */
#pragma once

#include "import/perfdata/decode.h"
#include "stream/sink.h"

struct tally {
	uint64_t overflowed;	    /* records that found a buffer full */
	uint64_t overflowed_at_end; /* the same, as perf counted them when it stopped */
	uint64_t dropped;	    /* samples that the hardware gave up on */
	uint64_t throttles;
	uint64_t unlisted_processes;
};

/* Takes any record. */
void tally_add(struct tally *tally, const struct perf_record *rec);

/* @samples is how many the recording has. */
void tally_report(const struct tally *tally, uint64_t samples, const char *file_name,
		  struct sink *sink);
