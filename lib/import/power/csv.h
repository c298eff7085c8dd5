/* csv.h - the rows of a log, as a logger wrote them or as a shell or a spreadsheet saved them. */
#pragma once

#include "base/buf.h"
#include "base/input.h"

/* Set @in, make the delimiter a comma, and zero the rest. */
struct csv {
	struct input *in;
	struct slice repeated;

	uint64_t line_number;
	struct slice line;
	bool is_cut; /* nothing ends the line, so it may be incomplete */
	char delimiter;
	bool has_margin;	 /* an empty first cell is no column */
	VEC(struct slice) cells; /* without quotes, and without the space around them */
};

void csv_fini(struct csv *csv);

/* Moves to the next line that holds anything. It and its cells are borrowed until the next. */
bool csv_next_line(struct csv *csv);

/* Makes the next csv_next_line() give the current line again. */
void csv_repeat_line(struct csv *csv);

/* Takes for the delimiter whichever the line has most of, unless those may be decimal commas. */
void csv_guess_delimiter(struct csv *csv);

/* If the line has no such delimiter, makes that a run of spaces and returns true. */
bool csv_try_blanks(struct csv *csv);

/*
 * Fills ->cells, without empty ones at the end. If there are more than @columns, that is put down
 * to decimal commas where it fits. @columns may be 0.
 */
void csv_split(struct csv *csv, size_t columns);

/* Cell @index, or nothing. */
struct slice csv_cell(const struct csv *csv, size_t index);

/* Reads "1234.5", "1234,5", "1,234.5" or "1.234,5". *@rest is what follows, such as a unit. */
bool csv_number(struct slice cell, double *value, struct slice *rest);

/* Whether @cell is @word, in any case. */
bool csv_is(struct slice cell, const char *word);

/* Whether some cell is @word, in any case. Only then is *@index set. */
bool csv_find(const struct csv *csv, const char *word, size_t *index);

/* Whether @cell is empty, or says that there is no value, as "[N/A]" does. */
bool csv_is_absent(struct slice cell);
