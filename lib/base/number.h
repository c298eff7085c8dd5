/* number.h - numbers to and from text, without the locale, scanf or printf. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

/* Each reads the whole of @text, and fails on anything else or on overflow. */
bool number_parse(struct slice text, uint64_t *value);
bool number_parse_signed(struct slice text, int64_t *value);
bool number_parse_hex(struct slice text, uint64_t *value); /* no "0x" */
bool number_parse_real(struct slice text, double *value);  /* finite */
bool number_parse_seconds(struct slice text, int64_t *ns); /* "12", "12.5", "-0.000000001" */

/* "1.5" or "1.5s", and with ns, us, ms, m or h. */
bool number_parse_duration(struct slice text, int64_t *ns);

/* "4096", and with K, M, G or T (powers of 1024; a trailing "B" or "iB" is allowed). */
bool number_parse_size(struct slice text, uint64_t *bytes);

/* Each needs NUMBER_MAX_LEN bytes at @to, writes no NUL and returns the end of the text. */
#define NUMBER_MAX_LEN 32
char *number_put(char *to, uint64_t value);
char *number_put_signed(char *to, int64_t value);
char *number_put_hex(char *to, uint64_t value);
char *number_put_seconds(char *to, int64_t ns); /* nine decimals */

/* @a + @b, stopping at the largest value instead of wrapping. */
static inline uint64_t number_add(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}
