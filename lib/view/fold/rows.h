/*
 * rows.h - folded lines, sorted and written without ever being held as text. Zeroed is empty.
 *
 * The order is that of the stacks' bytes, which is `LC_ALL=C sort`'s but for the weights.
 */
#pragma once

#include "base/output.h"
#include "view/fold/namer.h"

struct rows {
	VEC(struct row) list;
};

void rows_fini(struct rows *rows);

/* Borrows @labels, the bytes of one label_id or more. Equal rows are added up. */
void rows_add(struct rows *rows, struct slice labels, uint64_t weight);

/* @texts has the text of each label_id. */
void rows_write(struct rows *rows, const struct intern *texts, struct output *out);
