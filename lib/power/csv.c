#include "power/csv.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <strings.h>

#include "base/number.h"

#define MAX_CELLS 65536

/* PowerShell's `>` writes UTF-16 with a byte-order mark, from which iconv takes the order. */
static bool decode_utf16(struct csv *csv, struct error *err)
{
	struct slice all = input_peek(csv->in, CSV_MAX_UTF16_BYTES + 1);

	if (all.len > CSV_MAX_UTF16_BYTES)
		return error_set(err,
				 "%s: a UTF-16 log may have up to 1 GiB; convert it with iconv",
				 input_name(csv->in));

	iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");

	if (converter == (iconv_t)-1)
		return error_errno(err, "%s: cannot convert from UTF-16", input_name(csv->in));

	size_t room = 2 * all.len, left = room;
	char *from = (char *)all.ptr, *to = buf_reserve(&csv->utf8, room);

	/* It fails only on half a character at the very end, and then the last line is cut. */
	iconv(converter, &from, &all.len, &to, &left);
	iconv_close(converter);
	csv->utf8.len = room - left;
	csv->decoded = input_from_memory(buf_slice(&csv->utf8), input_name(csv->in));
	return true;
}

bool csv_init(struct csv *csv, struct input *in, struct error *err)
{
	struct slice start = input_peek(in, 2);

	*csv = (struct csv){ .in = in, .delimiter = ',' };
	if (slice_starts_with(start, SLICE("\xff\xfe")) ||
	    slice_starts_with(start, SLICE("\xfe\xff")))
		return decode_utf16(csv, err);
	return true;
}

void csv_fini(struct csv *csv)
{
	input_free(csv->decoded);
	buf_fini(&csv->utf8);
	vec_fini(&csv->cells);
}

static bool is_blank(struct slice line)
{
	for (size_t i = 0; i < line.len; i++)
		if (!strchr(" \t,;\"\x1a", line.ptr[i]))
			return false;
	return true;
}

bool csv_next_line(struct csv *csv)
{
	do {
		if (!csv->unread.len) {
			enum line_state state = input_line(csv->decoded ?: csv->in, &csv->unread);

			if (state == LINE_NONE)
				return false;
			if (state == LINE_TOO_LONG)
				csv->unread = SLICE("a line that is too long");
			csv->line_is_cut = state == LINE_CUT;
		}
		csv->line = SLICE("");
		slice_split(&csv->unread, '\r', &csv->line);
		csv->is_cut = csv->line_is_cut && !csv->unread.ptr;
		csv->line_number++;
		/* Where two files were joined. */
		slice_strip_prefix(&csv->line, SLICE("\xef\xbb\xbf"));
	} while (is_blank(csv->line));
	return true;
}

void csv_guess_delimiter(struct csv *csv)
{
	size_t most = 0;

	csv->delimiter = ';'; /* a lone column may have decimal commas */
	for (const char *candidate = ",;\t|"; *candidate; candidate++) {
		size_t count = 0;

		for (size_t i = 0; i < csv->line.len; i++)
			count += csv->line.ptr[i] == *candidate;
		if (count > most) {
			most = count;
			csv->delimiter = *candidate;
		}
	}
}

static struct slice unquoted(struct slice cell)
{
	cell = slice_trim(cell);
	if (slice_strip_prefix(&cell, SLICE("\"")))
		slice_strip_suffix(&cell, SLICE("\""));
	return slice_trim(cell);
}

/* Both loggers put a space before each value, so a comma between digits of one is decimal. */
static bool is_decimal_comma(const char *cell, const char *comma, const char *end)
{
	return *comma == ',' && *cell == ' ' && isdigit((unsigned char)comma[-1]) &&
	       comma + 1 < end && isdigit((unsigned char)comma[1]);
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
			    (has_decimal_commas && is_decimal_comma(start, at, end)))
				continue;
		}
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

bool csv_is_absent(struct slice cell)
{
	/* nvidia-smi brackets every excuse: "[Not Supported]", "[GPU is lost]" and so on. */
	return !cell.len || cell.ptr[0] == '[' || csv_is(cell, "N/A") || csv_is(cell, "#N/A") ||
	       csv_is(cell, "NA") || csv_is(cell, "NaN") || csv_is(cell, "-") ||
	       csv_is(cell, "ERR!");
}
