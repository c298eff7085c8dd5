/* uprof.h - the timechart.csv of AMD uProf: a preamble, then a column for each counter. */
#pragma once

#include "import/power/table.h"

/* Whether the cells of @csv are of a line that only such a file has. */
bool uprof_is_recognised(const struct csv *csv);

/* Reads @table from its current line on. Fails if it has no power column. */
bool uprof_read(struct table *table, struct error *err);
