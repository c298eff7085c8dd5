/*
 * sample_file.h - one file of samples, written through a shared mapping.
 *
 * What is added is in the page cache at once, so nothing needs flushing, and _exit(), exec() and
 * SIGKILL lose nothing. The mapping also keeps the file's flock(), with no descriptor open.
 */
#pragma once

#include <limits.h>

#include "guest/guest.h"
#include "guest/sample_layout.h"

/* Starts zeroed. For one thread at a time. */
struct sample_file {
	struct sample_header *header; /* the start of the mapping, or NULL */
	size_t size;
	bool has_stopped; /* it could not grow, or perfrec has gone: records are dropped */
	char path[PATH_MAX];
};

bool sample_file_create(struct sample_file *file);
void sample_file_close(struct sample_file *file);
void sample_file_add(struct sample_file *file, const struct sample_head *record);

/* Whether it is time for the next file. */
bool sample_file_is_full(const struct sample_file *file);
