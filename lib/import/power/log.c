#include "import/power/log.h"

#include "import/power/smi.h"
#include "import/power/uprof.h"
#include "stream/origin.h"
#include "stream/power.h"
#include "stream/sniff.h"

/* People put a title or a command line above the header. */
#define MAX_TITLE_LINES 1000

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
		"%s has no header of nvidia-smi --format=csv or of AMD uProf's timechart.csv; "
		"for a log made with noheader, give the --query-gpu list as --columns",
		input_name(table->csv.in));
}

static bool read_without_header(struct table *table, struct slice columns, struct error *err)
{
	table->lacks_header = true;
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
		if (smi_is_header(csv))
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
	if (damage)
		sink_lose(sink, UNKNOWN, "rows", "%s: %s", name, damage);
	if (!table->rows)
		sink_lose(sink, UNKNOWN, "power readings",
			  "%s %s. Most likely the program was so short that the logger was stopped "
			  "before its first reading, or before it flushed its output. "
			  "`perfrec --power` reads before and after every run",
			  name, table->columns ? "has a header and no rows" : "has no rows");
	else if (!table->readings && table->rows > table->rejected)
		sink_lose(sink, UNKNOWN, "power readings", "no row of %s has a power value", name);
	else if (table->readings && table->last_ns - table->first_ns < READING_LEAST_SPAN_NS)
		reading_note_short_run(sink, table->last_ns - table->first_ns);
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
