/* number.h - numbers to and from text, without the locale, scanf or printf. */
#pragma once

#include <endian.h>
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

/*
 * For hot loops: each reads the number that starts at @at and returns its end, or NULL if there is
 * none or it overflows. A byte that is no digit must follow it, with 8 readable bytes from there.
 */
static inline const char *number_scan(const char *at, uint64_t *value);
const char *number_scan_hex(const char *at, uint64_t *value);
const char *number_scan_seconds(const char *at, int64_t *ns);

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

/* number_put() with no branch on the length, for a list of numbers whose lengths vary at random. */
static inline char *number_put_in_list(char *to, uint32_t value)
{
	const uint64_t each_byte = 0x0101010101010101;

	if (value >= 100000000)
		return number_put(to, value);

	/* Split into 4, 2 and 1 digits, with each division done in all parts at once. */
	uint64_t word = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t high = word * 10486 >> 20 & 0x0000007f0000007f;

	word = high | (word - high * 100) << 16;
	high = word * 103 >> 10 & 0x000f000f000f000f;
	word = high | (word - high * 10) << 8;

	unsigned zeros = (unsigned)__builtin_ctzll(word | UINT64_C(1) << 56) / 8;

	word = htole64((word + each_byte * '0') >> 8 * zeros);
	memcpy(to, &word, sizeof(word));
	return to + sizeof(word) - zeros;
}

/* @a + @b, stopping at the largest value instead of wrapping. */
static inline uint64_t number_add(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

/* Likewise @a * @b. */
static inline uint64_t number_multiply(uint64_t a, uint64_t b)
{
	return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

/* Appends the digits at @at, if there are any, to *@value. */
const char *number_scan_long(const char *at, uint64_t *value);

/* How many of the eight bytes at @at are leading digits, and the number that those spell. */
static inline unsigned number_scan_word(const char *at, uint64_t *value)
{
	const uint64_t each_byte = 0x0101010101010101;
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	word = le64toh(word) ^ each_byte * '0';

	/* A byte is now 0 to 9 for a digit. Adding 0x76 sets the top bit of any other. */
	uint64_t others = ((word + each_byte * 0x76) | word) & each_byte * 0x80;
	unsigned digits = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;

	/* Pad with leading zeros, then join neighbours into 2, 4 and 8 digits. */
	word = digits ? word << (64 - 8 * digits) : 0;
	word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
	word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
	*value = (word * 10000 + (word >> 32)) & 0xffffffff;
	return digits;
}

static inline const char *number_scan(const char *at, uint64_t *value)
{
	unsigned digits = number_scan_word(at, value);

	if (digits == 8)
		return number_scan_long(at + 8, value);
	return digits ? at + digits : NULL;
}
