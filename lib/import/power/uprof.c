#include "import/power/uprof.h"

#include <ctype.h>
#include <math.h>

#include "base/map.h"
#include "import/power/walltime.h"
#include "stream/power.h"

#define HALF_DAY_NS (12 * 3600 * NS_PER_SECOND)

struct column {
	size_t index;
	name_id source;
	double scale;
	double watts; /* in the current row */
	double joules;
	int64_t last_ns; /* 0 before its first reading */
};

struct uprof {
	struct table *table;
	size_t name_column, unit_column; /* of the PROFILED COUNTERS table */
	struct map units;		 /* a counter's source -> the name of its unit */
	VEC(struct column) columns;
	size_t time_column;
	bool in_records;

	/* Rows have only a time of day. */
	struct date date;
	int64_t since_midnight_ns, time_ns;
};

static void uprof_fini(struct uprof *uprof)
{
	map_fini(&uprof->units);
	vec_fini(&uprof->columns);
}

static bool is_title(const struct csv *csv)
{
	return csv_is(csv_cell(csv, 0), "AMDPROFILER POWER PROFILE REPORT");
}

static bool is_start_time(const struct csv *csv)
{
	return csv_is(csv_cell(csv, 0), "Profile Start Time:");
}

static bool is_header(const struct csv *csv)
{
	size_t column;

	return csv_find(csv, "RecordId", &column) || csv_find(csv, "Record Id", &column);
}

bool uprof_is_recognised(const struct csv *csv)
{
	return is_title(csv) || is_start_time(csv) || is_header(csv) ||
	       csv_is(csv_cell(csv, 0), "PROFILED COUNTERS") ||
	       csv_is(csv_cell(csv, 0), "PROFILE RECORDS");
}

/* "socket0-package" for "socket0-package-power"; 0 if it is not a package's power or a core's. */
static name_id source_of(struct catalog *cat, struct slice counter)
{
	SCOPED(buf) lower = { 0 };

	for (size_t i = 0; i < counter.len; i++)
		buf_add_byte(&lower, (char)tolower((unsigned char)counter.ptr[i]));

	struct slice name = buf_slice(&lower);

	if (!slice_strip_suffix(&name, SLICE("-power")) &&
	    !slice_strip_suffix(&name, SLICE(" power")))
		return 0;
	if (!slice_search(name, SLICE("package")) && !slice_search(name, SLICE("core")))
		return 0;
	return catalog_add_name(cat, name);
}

static bool read_header(struct uprof *uprof, struct error *err)
{
	const struct csv *csv = &uprof->table->csv;
	struct catalog *cat = uprof->table->sink->cat;

	uprof->table->columns = csv->cells.len;
	uprof->columns.len = 0;
	if (!csv_find(csv, "Timestamp", &uprof->time_column))
		uprof->time_column = 1;
	uprof->in_records = true;
	for (size_t i = 0; i < csv->cells.len; i++) {
		struct column column = { i, source_of(cat, csv->cells.items[i]), .scale = 1 };
		const uint64_t *unit = map_get(&uprof->units, column.source);

		if (unit)
			column.scale = table_unit_scale(catalog_name(cat, (name_id)*unit));
		if (column.source)
			vec_push(&uprof->columns, column);
	}
	return uprof->columns.len ||
	       error_set(
		       err,
		       "%s has no package or core power; run uProf's timechart with --event power",
		       input_name(csv->in));
}

static bool read_preamble(struct uprof *uprof, struct error *err)
{
	const struct csv *csv = &uprof->table->csv;
	struct catalog *cat = uprof->table->sink->cat;
	name_id source = source_of(cat, csv_cell(csv, uprof->name_column));
	struct slice unit = csv_cell(csv, uprof->unit_column);

	if (is_header(csv))
		return read_header(uprof, err);
	if (is_start_time(csv) &&
	    !walltime_parse_session(csv_cell(csv, 1), &uprof->date, &uprof->since_midnight_ns))
		uprof->date = (struct date){ 0 };
	if (csv_find(csv, "NAME", &uprof->name_column) &&
	    !csv_find(csv, "UNIT", &uprof->unit_column))
		uprof->unit_column = SIZE_MAX;
	if (source && unit.len)
		*map_put(&uprof->units, source) = catalog_add_name(cat, unit);
	return true;
}

static bool read_time(struct uprof *uprof)
{
	struct table *table = uprof->table;
	struct slice cell = csv_cell(&table->csv, uprof->time_column), rest = cell;
	int64_t since_midnight_ns;

	if (!walltime_scan_time(&rest, &since_midnight_ns) || rest.len)
		return table_reject(table, "'%.*s' is not a time of day such as 12:7:50:283",
				    SLICE_ARGS(slice_head(cell, 64)));
	if (!uprof->date.year) {
		sink_note(table->sink, "%s has no Profile Start Time, so it is dated 2000-01-01",
			  input_name(table->csv.in));
		uprof->date = (struct date){ 2000, 1, 1 };
		uprof->since_midnight_ns = 0;
	}
	if (since_midnight_ns < uprof->since_midnight_ns - HALF_DAY_NS && uprof->date.day < 10000)
		uprof->date.day++;
	uprof->since_midnight_ns = since_midnight_ns;
	uprof->time_ns = walltime_local(uprof->date, since_midnight_ns, uprof->time_ns);
	return true;
}

/* A value is the mean since the row before, not an instant's, so the energy is known exactly. */
static void put_column(struct uprof *uprof, struct column *column)
{
	struct table *table = uprof->table;

	if (column->last_ns && uprof->time_ns > column->last_ns)
		column->joules +=
			column->watts * (double)(uprof->time_ns - column->last_ns) / NS_PER_SECOND;
	column->last_ns = uprof->time_ns;
	table_put_watts(table, uprof->time_ns, column->source, column->watts);
	reading_put(table->sink, table->origin,
		    (struct reading){ uprof->time_ns, column->source, QUANTITY_ENERGY,
				      column->joules });
}

static void read_row(struct uprof *uprof)
{
	struct table *table = uprof->table;

	if (!table_split_row(table) || !read_time(uprof))
		return;
	vec_for_each(&uprof->columns, column)
		if (!table_watts(table, csv_cell(&table->csv, column->index), column->scale,
				 &column->watts))
			return;
	vec_for_each(&uprof->columns, column)
		if (!isnan(column->watts))
			put_column(uprof, column);
}

bool uprof_read(struct table *table, struct error *err)
{
	SCOPED(uprof) uprof = { .table = table, .unit_column = SIZE_MAX };
	struct csv *csv = &table->csv;

	do {
		if (!uprof.in_records)
			csv_guess_delimiter(csv);
		csv_split(csv, 0);
		if (uprof_is_recognised(csv))
			uprof.in_records = false;
		if (uprof.in_records)
			read_row(&uprof);
		else if (!read_preamble(&uprof, err))
			return false;
	} while (csv_next_line(csv));
	return true;
}
