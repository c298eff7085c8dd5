/*
 * sideband.h - the lines that are not samples: the comments of --header, and the records of
 * --show-mmap-events and its like.
 */
#pragma once

#include "import/perftext/header.h"
#include "stream/sink.h"

/* Zeroed is the start of a file. */
struct sideband {
	name_id origin;
	bool in_preamble; /* between the two rules, where a command line may run over several */
	bool is_by_dwarf; /* the header lists an event with stack dumps */
	uint64_t lost_samples;
};

/* Takes the host, the clock and the kind of stacks from a line that starts with '#'. */
void sideband_add_comment(struct sideband *side, struct slice line, struct catalog *cat);

/* Whether @line, which was parsed into @header, is such a record. Counts the losses in it. */
bool sideband_add_record(struct sideband *side, struct slice line, const struct header *header);

/* Whether @line can be a further line of a record, or of what follows a sample's trailers. */
bool sideband_continues(struct slice line);

/* Whether @line can be the rest of "PERF_RECORD_COMM: NAME:PID/TID", after a newline in NAME. */
bool sideband_ends_comm(struct slice line);

/* Reports the losses that perf's records told of. */
void sideband_report(const struct sideband *side, struct sink *sink);
