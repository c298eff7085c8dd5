#include "view/table.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "base/diag.h"
#include "base/number.h"
#include "stream/catalog.h"
#include "view/escape.h"

#define MAX_COLUMNS 12
#define COLUMN_GAP 2
#define NARROWEST_NAME 24

void table_fini(struct table *table)
{
	buf_fini(&table->text);
	vec_fini(&table->cell_ends);
	vec_fini(&table->tones);
}

void table_start(struct table *table, struct slice event, struct slice unit, struct slice title,
		 const char *const *headings)
{
	table->event = event;
	table->unit = unit;
	table->text.len = table->cell_ends.len = table->tones.len = 0;
	for (table->columns = 0; headings[table->columns];)
		table->columns++;
	if (table->tsv)
		return;
	if (table->printed++)
		output_add_byte(table->out, '\n');
	diag_add_printable(&table->out->buf, title);
	output_add_byte(table->out, '\n');
	table_row(table, TONE_HEADING);
	for (; *headings; headings++)
		table_text(table, slice_of(*headings));
}

void table_row(struct table *table, enum table_tone tone)
{
	vec_push(&table->tones, tone);
}

void table_text(struct table *table, struct slice text)
{
	diag_add_printable(&table->text, text);
	vec_push(&table->cell_ends, table->text.len);
}

void table_blank(struct table *table)
{
	table_text(table, table->tsv ? SLICE("-") : SLICE(""));
}

static void add_amount(struct table *table, uint64_t value, struct slice unit)
{
	char digits[NUMBER_MAX_LEN];

	if (table->tsv)
		table_text(table, slice_between(digits, number_put(digits, value)));
	else
		table_text(table, slice_of(amount_of(value, unit).text));
}

void table_weight(struct table *table, uint64_t weight)
{
	add_amount(table, weight, table->unit);
}

void table_duration(struct table *table, uint64_t ns)
{
	add_amount(table, ns, SLICE(UNIT_NS));
}

void table_count(struct table *table, uint64_t count)
{
	add_amount(table, count, SLICE(UNIT_COUNT));
}

void table_share(struct table *table, double fraction)
{
	buf_printf(&table->text, table->tsv ? "%.3f" : "%.1f%%", 100 * fraction);
	vec_push(&table->cell_ends, table->text.len);
}

void table_change(struct table *table, double fraction)
{
	buf_printf(&table->text, table->tsv ? "%+.3f" : "%+.1f%%", 100 * fraction);
	vec_push(&table->cell_ends, table->text.len);
}

static struct slice cell_at(const struct table *table, size_t row, size_t column)
{
	size_t cell = row * table->columns + column;
	size_t start = cell ? table->cell_ends.items[cell - 1] : 0;

	return slice_skip(slice_head(buf_slice(&table->text), table->cell_ends.items[cell]), start);
}

static void print_tsv_row(const struct table *table, size_t row)
{
	diag_add_printable(&table->out->buf, table->event);
	for (size_t column = 0; column < table->columns; column++) {
		output_add_byte(table->out, '\t');
		output_add(table->out, cell_at(table, row, column));
	}
	output_add_byte(table->out, '\n');
}

/* The widest cell of each column; for the last, the room that a terminal has left for it. */
static void measure_columns(const struct table *table, size_t *widths)
{
	size_t last = table->columns - 1, used = 0;
	struct winsize window;

	for (size_t column = 0; column < last; column++) {
		for (size_t row = 0; row < table->tones.len; row++)
			widths[column] = MAX(widths[column], cell_at(table, row, column).len);
		used += widths[column] + COLUMN_GAP;
	}
	widths[last] = SIZE_MAX;
	if (!ioctl(table->out->fd, TIOCGWINSZ, &window) && window.ws_col)
		widths[last] = MAX(window.ws_col, used + NARROWEST_NAME) - used;
}

static void print_row(const struct table *table, size_t row, const size_t *widths, bool colour)
{
	static const char *const tones[] = {
		[TONE_HEADING] = "\033[1m", [TONE_WORSE] = "\033[31m", [TONE_BETTER] = "\033[34m"
	};
	const char *tone = colour ? tones[table->tones.items[row]] : NULL;
	size_t last = table->columns - 1;
	struct slice name = cell_at(table, row, last);

	if (tone)
		output_add(table->out, slice_of(tone));
	for (size_t column = 0; column < last; column++)
		output_printf(table->out, "%*.*s%*s", (int)widths[column],
			      SLICE_ARGS(cell_at(table, row, column)), COLUMN_GAP, "");
	if (text_length(name) > widths[last])
		output_printf(table->out, "%.*s...", SLICE_ARGS(text_head(name, widths[last] - 3)));
	else
		output_add(table->out, name);
	output_add(table->out, tone ? SLICE("\033[0m\n") : SLICE("\n"));
}

void table_finish(struct table *table, size_t left_out)
{
	size_t widths[MAX_COLUMNS] = { 0 };
	bool colour = output_wants_colour(table->out);

	if (table->tsv) {
		for (size_t row = 0; row < table->tones.len; row++)
			print_tsv_row(table, row);
		return;
	}
	measure_columns(table, widths);
	for (size_t row = 0; row < table->tones.len; row++)
		print_row(table, row, widths, colour);
	if (left_out)
		output_printf(table->out, "and %s more; --limit 0 shows all\n",
			      amount_count(left_out).text);
}
