/* table.h - what the readers of the log formats share: the rows, and the count of the bad ones. */
#pragma once

#include "import/power/csv.h"
#include "import/power/log.h"

struct table {
	struct csv csv;
	const struct log_options *options;
	struct sink *sink;
	name_id origin;

	bool lacks_header;
	size_t columns;	      /* in the header */
	size_t shortest_tail; /* from the decimal mark to the end of a row */
	uint64_t rows, rejected, readings;
	struct error complaint; /* about the first rejected row */
	int64_t first_ns, last_ns;
};

/* Splits the current line as a row. If it is cut or too wide, rejects it and returns false. */
bool table_split_row(struct table *table);

/* Counts the current row as lost. Returns false. */
PRINTF_LIKE(2, 3) bool table_reject(struct table *table, const char *format, ...);

/* The watts in @cell, or NAN if it says there are none. @scale is for a value without a unit. */
bool table_watts(struct table *table, struct slice cell, double scale, double *watts);

/* The watts in one @unit, or 0 if it is not a unit of power. */
double table_unit_scale(struct slice unit);

void table_put_watts(struct table *table, int64_t time_ns, name_id source, double watts);
