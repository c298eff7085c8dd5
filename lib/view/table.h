/*
 * table.h - rows of cells in aligned columns, or as tab-separated values.
 *
 * The last column is the name, which may be long: it is set left and the others right. Every cell
 * is made harmless to a terminal.
 */
#pragma once

#include "base/output.h"
#include "view/amount.h"

enum table_tone { TONE_PLAIN, TONE_HEADING, TONE_WORSE, TONE_BETTER };

/* Zeroed but for @out and @tsv is empty. */
struct table {
	struct output *out;
	bool tsv; /* no headings, notes or units, and each row starts with the event's name */
	struct slice event, unit;
	size_t columns, printed;
	struct buf text;
	VEC(size_t) cell_ends;
	VEC(enum table_tone) tones;
};

void table_fini(struct table *table);

/* Starts a table of one event. @headings ends with NULL. */
void table_start(struct table *table, struct slice event, struct slice unit, struct slice title,
		 const char *const *headings);

/* Starts a row. Give it one cell for each heading. */
void table_row(struct table *table, enum table_tone tone);

void table_text(struct table *table, struct slice text);
void table_blank(struct table *table);
void table_weight(struct table *table, uint64_t weight);
void table_duration(struct table *table, uint64_t ns);
void table_count(struct table *table, uint64_t count);

void table_share(struct table *table, double fraction);
void table_change(struct table *table, double fraction); /* a percentage with its sign */

/* Prints the rows, and that there are @left_out more. */
void table_finish(struct table *table, size_t left_out);

/* How many of @rows to show for --limit, where 0 is no limit. */
static inline size_t table_rows_shown(size_t rows, uint64_t limit)
{
	return limit && limit < rows ? (size_t)limit : rows;
}
