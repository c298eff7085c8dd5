/*
 * header.h - what a recording says about itself: its events, its machine and its build ids.
 *
 * A file has these before and after its records. A pipe has them as records of their own.
 */
#pragma once

#include "base/intern.h"
#include "import/perfdata/decode.h"

/* Zeroed is empty. A string that was not recorded is NULL. */
struct perf_header {
	struct perf_events events;
	char *host, *kernel_release, *arch;
	bool has_realtime_offset;
	int64_t realtime_offset_ns;
	struct intern paths;	     /* of the binaries that have a build id, */
	VEC(struct slice) build_ids; /* and their ids, by the same numbers */
	struct arena arena;
};

/* The path under which the kernel's own build id is kept. */
#define PERF_KERNEL_PATH "[kernel.kallsyms]"

/* Where a file's records are, and what of the rest could not be read. */
struct perf_layout {
	uint64_t data_start;
	uint64_t data_end; /* UINT64_MAX if that is wherever the file ends */
	enum {
		LAYOUT_WHOLE,
		LAYOUT_UNFINISHED,  /* perf did not get to fill in the sizes */
		LAYOUT_NO_FEATURES, /* some or all of what follows the records is unreadable */
		LAYOUT_NO_EVENTS,   /* so no record can be decoded */
		LAYOUT_EMPTY,
	} state;
};

void perf_header_fini(struct perf_header *header);

/* Reads all that it can from the regular file @fd, which has the file format's magic. */
struct perf_layout perf_header_read(struct perf_header *header, int fd, uint64_t file_size);

/* Takes in one of perf's own records, if it is of a type that belongs here. */
void perf_header_update(struct perf_header *header, const struct perf_record *rec);

/* Names the tracepoints from what follows a pipe's record of tracing data. */
void perf_header_add_tracing_data(struct perf_header *header, struct slice data);

/* Whether the kernel's mapping of @path would be of the kernel itself or of a module. */
bool perf_path_is_of_kernel(struct slice path);

/* The raw build id of the binary at @path; empty unless just one was recorded. */
struct slice perf_header_build_id(const struct perf_header *header, struct slice path);
