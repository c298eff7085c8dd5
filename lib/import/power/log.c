#include "import/power/log.h"

#include <inttypes.h>
#include <math.h>

#include "import/power/table.h"
#include "stream/origin.h"
#include "stream/power.h"
#include "stream/sniff.h"

/* People put a title or a command line above the header. */
#define MAX_TITLE_LINES 1000

bool table_reject(struct table *table, const char *format, ...)
{
	SCOPED(buf) text = { 0 };
	va_list args;

	if (table->rejected++)
		return false;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	return error_set(&table->complaint, "%s:%" PRIu64 ": %s", input_name(table->csv.in),
			 table->csv.line_number, buf_string(&text));
}

static size_t tail_length(struct slice cell)
{
	const char *mark = slice_find_last(cell, '.') ?: slice_find_last(cell, ',');

	return mark ? (size_t)(slice_end(cell) - mark) : 0;
}

bool table_split_row(struct table *table)
{
	struct csv *csv = &table->csv;

	csv_split(csv, table->columns);
	table->rows++;
	if (csv->cells.len > table->columns)
		return table_reject(table, "it has %zu cells under a header of %zu", csv->cells.len,
				    table->columns);

	struct slice last = csv_cell(csv, table->columns - 1);

	/* A last line without a newline may be whole, but the "12" of "125.40 W" must not pass. */
	if (csv->is_cut &&
	    (!last.len || (!csv_is_absent(last) && tail_length(last) < table->shortest_tail)))
		return table_reject(table, "the last row is cut");
	if (!csv_is_absent(last))
		table->shortest_tail = MIN(table->shortest_tail, tail_length(last));
	return true;
}

double table_unit_scale(struct slice unit)
{
	if (csv_is(unit, "W") || csv_is(unit, "Watt") || csv_is(unit, "Watts"))
		return 1;
	return csv_is(unit, "mW") ? 1e-3 : 0;
}

/*
 * Whether the one mark in a @number such as "1,020" separates thousands. Milliwatts are whole, and
 * a spreadsheet that parts its cells with commas has decimal points.
 */
static bool has_thousands(const struct table *table, struct slice number, double scale)
{
	size_t lead = strspn(number.ptr, "0123456789");
	char delimiter = table->csv.delimiter;

	if (!lead || lead > 3 || number.len != lead + strlen(",000") || number.ptr[0] == '0')
		return false;
	if (number.ptr[lead] == ',')
		return delimiter == ',' || scale < 1;
	return number.ptr[lead] == '.' && delimiter == ';' && scale < 1;
}

bool table_watts(struct table *table, struct slice cell, double scale, double *watts)
{
	struct slice unit;

	*watts = NAN;
	if (csv_is_absent(cell))
		return true;
	if (csv_number(cell, watts, &unit)) {
		scale = unit.len ? table_unit_scale(unit) : scale;
		*watts *= scale;
		if (has_thousands(table, slice_trim(slice_head(cell, cell.len - unit.len)), scale))
			*watts *= 1000;
		if (scale > 0 && *watts >= 0)
			return true;
	}
	return table_reject(table, "'%.*s' is not a power in W or mW",
			    SLICE_ARGS(slice_head(cell, 64)));
}

double table_check_watts(struct table *table, double watts, double most_watts)
{
	if (!(watts > most_watts))
		return watts;
	if (!table->impossible++)
		error_set(&table->impossibility,
			  "%s:%" PRIu64
			  ": the device cannot have drawn %.0f W, so the readings around "
			  "it stand in",
			  input_name(table->csv.in), table->csv.line_number, watts);
	return NAN;
}

int64_t table_time_of_day(struct table *table, int64_t since_midnight_ns, const char *lack)
{
	struct day_clock *clock = &table->clock;

	if (!clock->date.year) {
		sink_note(table->sink, "%s has no %s, so it is dated 2000-01-01",
			  input_name(table->csv.in), lack);
		*clock = (struct day_clock){ .date = { 2000, 1, 1 } };
	}
	return day_clock_advance(clock, since_midnight_ns);
}

void table_put_watts(struct table *table, int64_t time_ns, name_id source, double watts)
{
	table->first_ns = table->readings ? MIN(table->first_ns, time_ns) : time_ns;
	table->last_ns = MAX(table->last_ns, time_ns);
	table->readings++;
	power_reading_put(table->sink, table->origin,
			  (struct power_reading){ time_ns, source, QUANTITY_POWER, watts });
}

static void table_fini(struct table *table)
{
	csv_fini(&table->csv);
}

static bool refuse(const struct table *table, enum input_kind kind, struct error *err)
{
	if (kind != KIND_OTHER_TEXT && kind != KIND_FOLDED && kind != KIND_FOLDED_PAIR &&
	    kind != KIND_POWER_LOG && kind != KIND_EMPTY)
		return sniff_refuse(table->csv.in, kind, err);
	return error_set(
		err,
		"%s has no header of nvidia-smi --format=csv, of nvidia-smi dmon or of AMD uProf's "
		"timechart.csv; for a log with no header or one of your own, name its columns as "
		"nvidia-smi does: --columns timestamp,index,power.draw",
		input_name(table->csv.in));
}

static bool read_without_header(struct table *table, struct slice columns, struct error *err)
{
	table->has_given_columns = true;
	table->csv.line = columns;
	table->csv.delimiter = ',';
	csv_split(&table->csv, 0);
	return smi_read(table, err);
}

static bool read_table(struct table *table, enum input_kind kind, struct error *err)
{
	struct csv *csv = &table->csv;
	SCOPED(buf) columns = { 0 };
	bool is_empty = true;

	if (table->options->columns)
		return read_without_header(table, slice_of(table->options->columns), err);
	while (csv->line_number < MAX_TITLE_LINES && csv_next_line(csv)) {
		csv_guess_delimiter(csv);
		csv_split(csv, 0);
		if (uprof_is_recognised(csv))
			return uprof_read(table, err);
		if (smi_split_header(csv))
			return smi_read(table, err);
		if (is_empty && smi_guess_columns(csv, &columns)) {
			sink_note(table->sink,
				  "%s has no header, so it is read as if with --columns %s",
				  input_name(csv->in), buf_string(&columns));
			csv_repeat_line(csv);
			return read_without_header(table, buf_slice(&columns), err);
		}
		is_empty = false;
	}
	return is_empty || refuse(table, kind, err);
}

static void report(const struct table *table)
{
	struct sink *sink = table->sink;
	const char *name = input_name(table->csv.in), *damage = input_damage(table->csv.in);

	if (table->rejected)
		sink_lose(sink, (int64_t)table->rejected, "rows", "%s", table->complaint.message);
	if (table->impossible)
		sink_lose(sink, (int64_t)table->impossible, "power readings", "%s",
			  table->impossibility.message);
	if (damage)
		sink_lose(sink, UNKNOWN, "rows", "%s: %s", name, damage);
	if (!table->rows)
		sink_lose(sink, UNKNOWN, "power readings",
			  "%s %s. Most likely the program was so short that the logger was stopped "
			  "before its first reading, or before it flushed its output. "
			  "`perfrec --power` reads before and after every run",
			  name, table->columns ? "has a header and no rows" : "has no rows");
	else if (!table->readings && !table->impossible && table->rows > table->rejected)
		sink_lose(sink, UNKNOWN, "power readings", "no row of %s has a power value", name);
	else if (table->readings && table->last_ns - table->first_ns < POWER_LEAST_SPAN_NS)
		power_note_short_run(sink, table->last_ns - table->first_ns);
}

bool log_import(struct input *in, const struct log_options *options, struct sink *sink,
		struct error *err)
{
	enum input_kind kind = sniff_input(in);
	SCOPED(table) table = { .csv = { .in = in, .delimiter = ',' },
				.options = options,
				.sink = sink,
				.shortest_tail = SIZE_MAX };

	if (options->host)
		table.origin = origin_set(sink->cat, 0, "host", slice_of(options->host));
	table.origin = origin_set(sink->cat, table.origin, "clock", SLICE("realtime"));
	/* So that two logs are never taken for one series of readings. */
	table.origin = origin_set(sink->cat, table.origin, "log", slice_of(input_name(in)));
	sink->origin = table.origin;
	if (!read_table(&table, kind, err))
		return false;
	/* One bad row is a cut log. More, and no good one, is a log that is not understood. */
	if (table.rejected > 1 && table.rejected == table.rows)
		return error_set(err, "%s", table.complaint.message);
	report(&table);
	return true;
}
