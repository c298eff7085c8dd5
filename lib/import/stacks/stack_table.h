/*
 * stack_table.h - adds up the numbers that a text gives for its stacks, and makes samples of them.
 *
 * Such a text seldom says what its numbers are, and they could be samples, time or bytes. Unless
 * the user or the text states the unit, they become the event "weight", which claims none.
 * A stream's weights are whole numbers, so decimals are added up first and then scaled.
 */
#pragma once

#include "base/input.h"
#include "import/stacks/dialect.h"
#include "import/stacks/source.h"

/* Zeroed is empty. */
struct stack_table {
	struct intern entries;
	VEC(long double) sums; /* exact for whole numbers of 64 bits */
	bool has_decimals;
	long double smallest;
	uint64_t divisor; /* of all the numbers, while they are whole */
};

void stack_table_fini(struct stack_table *table);

/* Reads a number that a stack can have: "12", "0.25" or "1.5e9". */
bool stack_number_parse(struct slice text, long double *number);

/* Adds @number to the stack and the thread of @sample. Returns its place in ->sums, or SIZE_MAX. */
size_t stack_table_add(struct stack_table *table, const struct sample *sample, long double number);

/* Puts a sample for each stack, in the unit and of the event that @source gives. */
void stack_table_put(const struct stack_table *table, const struct source *source,
		     struct sink *sink);

/* Counts the lines or stacks of an input that could not be read. Zeroed is none. */
struct rejects {
	uint64_t count, first_line;
};

static inline void rejects_add(struct rejects *rejects, uint64_t line)
{
	if (!rejects->count++)
		rejects->first_line = line;
}

/* Reports them as lost, with @reason, and also any damage to @in itself. */
void rejects_report(const struct rejects *rejects, const char *what, const char *reason,
		    const struct input *in, struct sink *sink);
