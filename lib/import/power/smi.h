/* smi.h - the output of `nvidia-smi --query-gpu=... --format=csv`: a row for each GPU and poll. */
#pragma once

#include "import/power/table.h"

/* Whether the cells of @csv are such a header. */
bool smi_is_header(const struct csv *csv);

/* Puts a --query-gpu list in @columns, if the cells are a row with one time and one power. */
bool smi_guess_columns(const struct csv *csv, struct buf *columns);

/* Reads the rest of @table, whose cells are the header. Fails if a column is missing. */
bool smi_read(struct table *table, struct error *err);
