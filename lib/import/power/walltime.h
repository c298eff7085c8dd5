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

/* Dates a series of times of day. Set the first two for its start, and zero the last. */
struct day_clock {
	struct date date;
	int64_t since_midnight_ns, unix_ns;
};

/* The Unix time of the next in the series, which may be past midnight. */
int64_t day_clock_advance(struct day_clock *clock, int64_t since_midnight_ns);

/*
 * A date and a time: nvidia-smi's "2025/06/23 12:07:50.283", dmon's "20250623 12:07:50", ISO 8601,
 * or a spreadsheet's form of them. Returns NULL, or what is wrong with it.
 */
const char *walltime_parse(struct slice text, int64_t previous_ns, int64_t *unix_ns);
