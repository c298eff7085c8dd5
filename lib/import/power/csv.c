#include "import/power/csv.h"

#include <ctype.h>
#include <strings.h>

#include "base/number.h"

#define MAX_CELLS 65536

void csv_fini(struct csv *csv)
{
	vec_fini(&csv->cells);
}

static bool is_blank(struct slice line)
{
	for (size_t i = 0; i < line.len; i++)
		if (!strchr(" \t\r,;\"\x1a", line.ptr[i]))
			return false;
	return true;
}

/* A spreadsheet that took each row for a single cell saves it in quotes. */
static struct slice without_row_quotes(struct slice line)
{
	struct slice inside = line;

	if (!slice_strip_prefix(&inside, SLICE("\"")) || !slice_strip_suffix(&inside, SLICE("\"")))
		return line;
	return slice_find(inside, '"') ? line : inside;
}

bool csv_next_line(struct csv *csv)
{
	if (csv->repeated.len) {
		csv->line = csv->repeated;
		csv->repeated.len = 0;
		return true;
	}
	do {
		enum line_state state = input_pasted_line(csv->in, &csv->line);

		if (state == LINE_NONE)
			return false;
		if (state == LINE_TOO_LONG)
			csv->line = SLICE("a line that is too long");
		csv->is_cut = state == LINE_CUT;
		csv->line_number++;
	} while (is_blank(csv->line));
	csv->line = without_row_quotes(csv->line);
	return true;
}

void csv_repeat_line(struct csv *csv)
{
	csv->repeated = csv->line;
}

static bool is_comma_between_digits(struct slice text, const char *at)
{
	return *at == ',' && at > text.ptr && at + 1 < slice_end(text) &&
	       isdigit((unsigned char)at[-1]) && isdigit((unsigned char)at[1]);
}

/* Whether @line has a comma that cannot be a decimal one. */
static bool has_plain_comma(struct slice line)
{
	for (const char *at = line.ptr; at < slice_end(line); at++)
		if (*at == ',' && !is_comma_between_digits(line, at))
			return true;
	return false;
}

void csv_guess_delimiter(struct csv *csv)
{
	size_t most = 0;

	csv->delimiter = ';'; /* a lone column may have decimal commas */
	for (const char *candidate = ";\t|,"; *candidate; candidate++) {
		size_t count = 0;

		for (const char *at = csv->line.ptr; at < slice_end(csv->line); at++)
			count += *at == *candidate;
		if (*candidate == ',' && most && !has_plain_comma(csv->line))
			continue;
		if (count > most) {
			most = count;
			csv->delimiter = *candidate;
		}
	}
}

bool csv_try_blanks(struct csv *csv)
{
	if (slice_find(csv->line, csv->delimiter))
		return false;
	csv->delimiter = ' ';
	return true;
}

static struct slice unquoted(struct slice cell)
{
	cell = slice_trim(cell);
	if (slice_strip_prefix(&cell, SLICE("\"")))
		slice_strip_suffix(&cell, SLICE("\""));
	return slice_trim(cell);
}

/* Both loggers put a space before each value, so a comma between digits of one is decimal. */
static bool is_decimal_comma(struct slice from_cell, const char *at)
{
	return *from_cell.ptr == ' ' && is_comma_between_digits(from_cell, at);
}

static void split(struct csv *csv, bool has_decimal_commas)
{
	const char *start = csv->line.ptr, *end = slice_end(csv->line);
	bool in_quotes = false;

	csv->cells.len = 0;
	for (const char *at = start; at <= end && csv->cells.len < MAX_CELLS; at++) {
		if (at < end) {
			in_quotes ^= *at == '"';
			if (in_quotes || *at != csv->delimiter ||
			    (has_decimal_commas && is_decimal_comma(slice_between(start, end), at)))
				continue;
		}
		if (at > start ||
		    (csv->delimiter != ' ' && !(csv->has_margin && at == csv->line.ptr)))
			vec_push(&csv->cells, unquoted(slice_between(start, at)));
		start = at + 1;
	}
	while (csv->cells.len && !csv->cells.items[csv->cells.len - 1].len)
		csv->cells.len--;
}

void csv_split(struct csv *csv, size_t columns)
{
	split(csv, false);
	if (columns && csv->cells.len > columns)
		split(csv, true);
}

struct slice csv_cell(const struct csv *csv, size_t index)
{
	return index < csv->cells.len ? csv->cells.items[index] : SLICE("");
}

bool csv_number(struct slice cell, double *value, struct slice *rest)
{
	char plain[NUMBER_MAX_LEN];
	size_t end = 0, len = 0;
	const char *point = NULL;

	for (; end < cell.len && cell.ptr[end] && strchr("0123456789.,eE+-", cell.ptr[end]); end++)
		if (cell.ptr[end] == '.' || cell.ptr[end] == ',')
			point = &cell.ptr[end];
	if (end > sizeof(plain))
		return false;
	/* The last mark is the decimal one, and any of the other kind separate thousands. */
	for (const char *at = cell.ptr; at < cell.ptr + end; at++) {
		bool is_mark = *at == '.' || *at == ',';

		if (!is_mark || *at == *point)
			plain[len++] = is_mark ? '.' : *at;
	}
	*rest = slice_trim(slice_skip(cell, end));
	return number_parse_real((struct slice){ plain, len }, value);
}

bool csv_is(struct slice cell, const char *word)
{
	return cell.len == strlen(word) && !strncasecmp(cell.ptr, word, cell.len);
}

bool csv_find(const struct csv *csv, const char *word, size_t *index)
{
	for (size_t i = 0; i < csv->cells.len; i++) {
		if (csv_is(csv->cells.items[i], word)) {
			*index = i;
			return true;
		}
	}
	return false;
}

bool csv_is_absent(struct slice cell)
{
	/* nvidia-smi brackets every excuse: "[Not Supported]", "[GPU is lost]" and so on. */
	return !cell.len || cell.ptr[0] == '[' || csv_is(cell, "N/A") || csv_is(cell, "#N/A") ||
	       csv_is(cell, "NA") || csv_is(cell, "NaN") || csv_is(cell, "-") ||
	       csv_is(cell, "ERR!");
}
