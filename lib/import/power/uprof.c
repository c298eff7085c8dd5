/*
 * AMD uProf's timechart.csv has a preamble, and then a column for each counter. A value is the mean
 * over the interval that ends at its row, not an instant's, so each column becomes an energy
 * counter.
 */
#include <ctype.h>
#include <math.h>

#include "base/map.h"
#include "import/power/table.h"
#include "stream/power.h"

struct column {
	size_t index;
	name_id source;
	double scale;
	double watts; /* in the current row */
	double joules, last_watts;
	int64_t last_ns;    /* of its last reading, or 0 */
	int64_t missing_ns; /* of the last row that had no reading for it */
	bool has_started;   /* its counter has been put at 0 */
};

struct uprof {
	struct table *table;
	size_t name_column, unit_column; /* of the PROFILED COUNTERS table */
	struct map units;		 /* a counter's source -> the name of its unit */
	VEC(struct column) columns;
	size_t time_column;
	bool in_records;
	int64_t interval_ns; /* as the preamble states it, or 0 */
	int64_t time_ns;     /* of the current row */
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

/* "Sampling Interval:,500 milli-seconds" */
static void read_interval(struct uprof *uprof, const struct csv *csv)
{
	struct slice unit;
	double ms;

	if (csv_is(csv_cell(csv, 0), "Sampling Interval:") &&
	    csv_number(csv_cell(csv, 1), &ms, &unit) &&
	    (csv_is(unit, "ms") || csv_is(slice_head(unit, strlen("milli")), "milli")) && ms >= 1 &&
	    ms < 1e9)
		uprof->interval_ns = (int64_t)(ms * NS_PER_MS);
}

static bool read_preamble(struct uprof *uprof, struct error *err)
{
	const struct csv *csv = &uprof->table->csv;
	struct catalog *cat = uprof->table->sink->cat;
	name_id source = source_of(cat, csv_cell(csv, uprof->name_column));
	struct slice unit = csv_cell(csv, uprof->unit_column);
	struct day_clock *clock = &uprof->table->clock;

	if (is_header(csv))
		return read_header(uprof, err);
	if (is_start_time(csv) &&
	    !walltime_parse_session(csv_cell(csv, 1), &clock->date, &clock->since_midnight_ns))
		clock->date = (struct date){ 0 };
	read_interval(uprof, csv);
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
	uprof->time_ns = table_time_of_day(table, since_midnight_ns, "Profile Start Time");
	return true;
}

static void put_joules(struct uprof *uprof, const struct column *column, int64_t time_ns)
{
	power_reading_put(
		uprof->table->sink, uprof->table->origin,
		(struct power_reading){ time_ns, column->source, QUANTITY_ENERGY, column->joules });
}

static double joules_of(double watts, int64_t length_ns)
{
	return watts * (double)MAX(length_ns, 0) / NS_PER_SECOND;
}

/* Counts the @interval_ns before the column's first reading, which is also its last so far. */
static void start_column(struct uprof *uprof, struct column *column, int64_t interval_ns)
{
	put_joules(uprof, column, column->last_ns - interval_ns);
	column->joules = joules_of(column->last_watts, interval_ns);
	put_joules(uprof, column, column->last_ns);
	column->has_started = true;
}

static void put_column(struct uprof *uprof, struct column *column)
{
	int64_t time_ns = uprof->time_ns, from_ns = MAX(column->last_ns, column->missing_ns);

	/* With no preamble, the first interval is taken to be as long as the second. */
	if (column->last_ns && !column->has_started)
		start_column(uprof, column, MAX(time_ns - from_ns, 0));
	if (column->has_started) {
		column->joules += joules_of((column->last_watts + column->watts) / 2,
					    from_ns - column->last_ns) +
				  joules_of(column->watts, time_ns - from_ns);
		put_joules(uprof, column, time_ns);
	}
	column->last_ns = time_ns;
	column->last_watts = column->watts;
	if (!column->has_started && uprof->interval_ns)
		start_column(uprof, column, uprof->interval_ns);
	table_put_watts(uprof->table, time_ns, column->source, column->watts);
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
	vec_for_each(&uprof->columns, column) {
		column->watts = table_check_watts(table, column->watts, POWER_MOST_CPU_WATTS);
		if (isnan(column->watts))
			column->missing_ns = uprof->time_ns;
		else
			put_column(uprof, column);
	}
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
