/* walltime.h - the dates and times of day in logs, as Unix times. They are local to $TZ. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

struct date {
	int year, month, day; /* January is 1 */
};

/* "12:07:50.283", "12:07:50,283", "12:07:50 PM", or uProf's "12:7:50:283". Moves @text past it. */
bool walltime_scan_time(struct slice *text, int64_t *since_midnight_ns);

/* uProf's "Jun-23-2025_12-07-50". */
bool walltime_parse_session(struct slice text, struct date *date, int64_t *since_midnight_ns);

/*
 * A day beyond its month's last counts on into the next. Of the hour that comes twice when summer
 * time ends, it takes the one that does not go back from @previous_ns.
 */
int64_t walltime_local(struct date date, int64_t since_midnight_ns, int64_t previous_ns);

/*
 * A date and a time: nvidia-smi's "2025/06/23 12:07:50.283", ISO 8601, or a spreadsheet's form of
 * them. Returns NULL, or what is wrong with it.
 */
const char *walltime_parse(struct slice text, int64_t previous_ns, int64_t *unix_ns);
