/* amount.h - weights as people read them, in plain ASCII. page/format.js does it for the page. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* A value, so that it can stand in a call: `printf("%s", amount_of(weight, unit).text)`. */
struct amount {
	char text[32];
};

/* Three digits and a unit, such as "12.5 ms", "1.20 kJ" or "512 MiB"; else amount_count(). */
struct amount amount_of(uint64_t weight, struct slice unit);
struct amount amount_time(uint64_t ns);

/* "1,234,567". */
struct amount amount_count(uint64_t count);

/* "75.0%". Nothing of nothing is 0. */
struct amount amount_share(uint64_t part, uint64_t whole);

static inline double fraction_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}
