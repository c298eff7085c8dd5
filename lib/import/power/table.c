#include "import/power/table.h"

#include <inttypes.h>
#include <math.h>

#include "stream/power.h"

#define MAX_WATTS 1e6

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

bool table_watts(struct table *table, struct slice cell, double scale, double *watts)
{
	struct slice unit;

	*watts = NAN;
	if (csv_is_absent(cell))
		return true;
	if (csv_number(cell, watts, &unit)) {
		scale = unit.len ? table_unit_scale(unit) : scale;
		*watts *= scale;
		if (scale > 0 && *watts >= 0 && *watts <= MAX_WATTS)
			return true;
	}
	return table_reject(table, "'%.*s' is not a power in W or mW",
			    SLICE_ARGS(slice_head(cell, 64)));
}

void table_put_watts(struct table *table, int64_t time_ns, name_id source, double watts)
{
	table->first_ns = table->readings ? MIN(table->first_ns, time_ns) : time_ns;
	table->last_ns = MAX(table->last_ns, time_ns);
	table->readings++;
	reading_put(table->sink, table->origin,
		    (struct reading){ time_ns, source, QUANTITY_POWER, watts });
}
