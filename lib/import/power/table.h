/* table.h - what the readers of the log formats share: the rows, and the count of the bad ones. */
#pragma once

#include "import/power/csv.h"
#include "import/power/log.h"
#include "import/power/walltime.h"

struct table {
	struct csv csv;
	const struct log_options *options;
	struct sink *sink;
	name_id origin;

	bool has_given_columns; /* by the user or by a guess, and not by a header */
	size_t columns;		/* in the header */
	size_t shortest_tail;	/* from the decimal mark to the end of a row */
	uint64_t rows, rejected, readings, impossible;
	struct error complaint;	    /* about the first rejected row */
	struct error impossibility; /* about the first reading that is too high to be true */
	struct day_clock clock;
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

/* @watts; or NAN if that is over @most_watts, which counts as a lost reading. */
double table_check_watts(struct table *table, double watts, double most_watts);

/* The Unix time of a row that has only a time of day. @lack names what would give the date. */
int64_t table_time_of_day(struct table *table, int64_t since_midnight_ns, const char *lack);

void table_put_watts(struct table *table, int64_t time_ns, name_id source, double watts);

/* smi.c: `nvidia-smi --query-gpu=... --format=csv` and `nvidia-smi dmon`. */

/* Splits the current line, and says whether it is a header. dmon's sets the delimiter. */
bool smi_split_header(struct csv *csv);

/* Puts a --query-gpu list in @columns, if the cells are a row with one time and one power. */
bool smi_guess_columns(const struct csv *csv, struct buf *columns);

/* Reads the rest of @table, whose cells are the header. Fails if a column is missing. */
bool smi_read(struct table *table, struct error *err);

/* uprof.c: the timechart.csv of AMD uProf. */

/* Whether the cells of @csv are of a line that only such a file has. */
bool uprof_is_recognised(const struct csv *csv);

/* Reads @table from its current line on. Fails if it has no power column. */
bool uprof_read(struct table *table, struct error *err);
