/*
 * trim_maps.h - drops the lines of a recording's perf maps that only its totals had a use for.
 *
 * Nobody may read the recording meanwhile. A map that cannot be trimmed stays as it is.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How much the maps of the recording @dir have grown since they were last trimmed. */
uint64_t trim_maps_growth(const char *dir);

/* Leaves what names the code from @cut_ns on. With @has_ended, no more lines are wanted. */
void trim_maps(const char *dir, int64_t cut_ns, bool has_ended);
