/*
 * gprofiler.h - gProfiler's .col file: a line "# {JSON}", then folded stacks that start with
 * "METADATA-INDEX;CONTAINER;COMM". The header says which of the first two are there.
 */
#pragma once

#include "import/stacks/dialect.h"

struct gprofiler_header {
	bool has_index, has_container;
	double rate_hz; /* 0 if it is not given, or if the numbers are not CPU samples */
};

/* Whether @line is such a header. */
bool gprofiler_header_parse(struct slice line, struct gprofiler_header *header);

void gprofiler_parse(const struct gprofiler_header *header, struct draft *draft,
		     struct slice stack);
