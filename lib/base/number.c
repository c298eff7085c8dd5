#include "base/number.h"

#include <math.h>

#include "base/mem.h"

#define SECONDS_DECIMALS 9

static bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

static bool append_digit(uint64_t *value, char digit)
{
	return !__builtin_mul_overflow(*value, 10, value) &&
	       !__builtin_add_overflow(*value, digit - '0', value);
}

const char *number_scan_long(const char *at, uint64_t *value)
{
	for (; is_digit(*at); at++)
		if (!append_digit(value, *at))
			return NULL;
	return at;
}

const char *number_scan_seconds(const char *at, int64_t *ns)
{
	static const uint32_t ns_per_unit[SECONDS_DECIMALS] = { 0,	 100000000, 10000000,
								1000000, 100000,    10000,
								1000,	 100,	    10 };
	bool negative = *at == '-';
	uint64_t whole, fraction = 0;

	at = number_scan(at + negative, &whole);
	if (!at)
		return NULL;
	if (*at == '.') {
		unsigned digits = number_scan_word(++at, &fraction);

		/* With a branch, the processor can run ahead to the next field. */
		if (likely(digits == 8 && is_digit(at[8]))) {
			fraction = fraction * 10 + (uint64_t)(at[8] - '0');
			at += SECONDS_DECIMALS;
		} else {
			fraction *= ns_per_unit[digits];
			at += digits;
		}
		while (is_digit(*at))
			at++;
	}
	if (__builtin_mul_overflow(whole, NS_PER_SECOND, ns) ||
	    __builtin_add_overflow(*ns, fraction, ns))
		return NULL;
	if (negative)
		*ns = -*ns;
	return at;
}

bool number_parse(struct slice text, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < text.len; i++)
		if (!is_digit(text.ptr[i]) || !append_digit(value, text.ptr[i]))
			return false;
	return text.len;
}

bool number_parse_signed(struct slice text, int64_t *value)
{
	bool negative = slice_strip_prefix(&text, SLICE("-"));
	uint64_t magnitude;

	if (!number_parse(text, &magnitude) || magnitude > INT64_MAX)
		return false;
	*value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
	return true;
}

/* One more than the value of each hexadecimal digit, and 0 for any other byte. */
static const uint8_t hex_digits[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
	12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

bool number_parse_hex(struct slice text, uint64_t *value)
{
	uint64_t sum = 0;
	unsigned all = 0;

	while (text.len > 2 * sizeof(sum) && text.ptr[0] == '0')
		text = slice_skip(text, 1);
	if (!text.len || text.len > 2 * sizeof(sum))
		return false;
	for (size_t i = 0; i < text.len; i++) {
		unsigned digit = hex_digits[(unsigned char)text.ptr[i]] - 1U;

		all |= digit;
		sum = sum << 4 | digit;
	}
	if (all > 15)
		return false;
	*value = sum;
	return true;
}

const char *number_scan_hex(const char *at, uint64_t *value)
{
	const char *start = at;
	uint64_t sum = 0;

	for (unsigned digit; (digit = hex_digits[(unsigned char)*at]); at++)
		sum = sum << 4 | (digit - 1);
	*value = sum;
	if (likely(at > start && at <= start + 2 * sizeof(sum)))
		return at;
	return number_parse_hex(slice_between(start, at), value) ? at : NULL;
}

/* A copy of a short text, followed by the zeros that the scanners need. */
struct padded {
	char text[64];
};

static bool pad(struct padded *copy, struct slice text)
{
	if (!text.len || text.len > sizeof(copy->text) - 16)
		return false;
	*copy = (struct padded){ 0 };
	memcpy(copy->text, text.ptr, text.len);
	return true;
}

bool number_parse_real(struct slice text, double *value)
{
	struct padded copy;
	char *end;

	if (!pad(&copy, text) || strspn(copy.text, "0123456789+-.eE") != text.len)
		return false;
	*value = strtod(copy.text, &end);
	return end == copy.text + text.len && isfinite(*value);
}

bool number_parse_seconds(struct slice text, int64_t *ns)
{
	struct padded copy;

	return pad(&copy, text) && number_scan_seconds(copy.text, ns) == copy.text + text.len;
}

struct suffix {
	const char *text;
	double factor;
};

/* The last of @suffixes is empty, so one always matches. */
static bool parse_scaled(struct slice text, const struct suffix *suffixes, int64_t *scaled)
{
	double value;

	while (!slice_strip_suffix(&text, slice_of(suffixes->text)))
		suffixes++;
	if (!number_parse_real(text, &value) || value < 0 || value * suffixes->factor >= 0x1p62)
		return false;
	*scaled = llround(value * suffixes->factor);
	return true;
}

bool number_parse_duration(struct slice text, int64_t *ns)
{
	static const struct suffix units[] = {
		{ "ns", 1 },   { "us", 1e3 },	{ "ms", 1e6 }, { "s", 1e9 },
		{ "m", 60e9 }, { "h", 3600e9 }, { "", 1e9 },
	};

	return parse_scaled(text, units, ns);
}

bool number_parse_size(struct slice text, uint64_t *bytes)
{
	static const struct suffix units[] = {
		{ "k", 0x1p10 }, { "K", 0x1p10 }, { "M", 0x1p20 },
		{ "G", 0x1p30 }, { "T", 0x1p40 }, { "", 1 },
	};
	int64_t scaled;

	if (!slice_strip_suffix(&text, SLICE("iB")))
		slice_strip_suffix(&text, SLICE("B"));
	if (!parse_scaled(text, units, &scaled))
		return false;
	*bytes = (uint64_t)scaled;
	return true;
}

/* Each writes exactly as many digits as its name says, with leading zeros. */
static inline char *put_2_digits(char *to, uint32_t value)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";

	memcpy(to, pairs + (size_t)2 * value, 2);
	return to + 2;
}

static inline char *put_4_digits(char *to, uint32_t value)
{
	return put_2_digits(put_2_digits(to, value / 100), value % 100);
}

static inline char *put_8_digits(char *to, uint32_t value)
{
	return put_4_digits(put_4_digits(to, value / 10000), value % 10000);
}

static inline char *put_below_100(char *to, uint32_t value)
{
	if (value >= 10)
		return put_2_digits(to, value);
	*to = (char)('0' + value);
	return to + 1;
}

static inline char *put_below_10000(char *to, uint32_t value)
{
	if (value < 100)
		return put_below_100(to, value);
	return put_2_digits(put_below_100(to, value / 100), value % 100);
}

#define EIGHT_DIGITS 100000000

/* The length comes from branches, so the processor can start on the next field at once. */
char *number_put(char *to, uint64_t value)
{
	uint32_t low = (uint32_t)value;

	if (value < 10000)
		return put_below_10000(to, low);
	if (value < EIGHT_DIGITS)
		return put_4_digits(put_below_10000(to, low / 10000), low % 10000);
	return put_8_digits(number_put(to, value / EIGHT_DIGITS), (uint32_t)(value % EIGHT_DIGITS));
}

static char *put_sign(char *to, int64_t value, uint64_t *magnitude)
{
	*magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	if (unlikely(value < 0))
		*to++ = '-';
	return to;
}

char *number_put_signed(char *to, int64_t value)
{
	uint64_t magnitude;

	to = put_sign(to, value, &magnitude);
	return number_put(to, magnitude);
}

char *number_put_hex(char *to, uint64_t value)
{
	for (int shift = value ? (63 - __builtin_clzll(value)) & ~3 : 0; shift >= 0; shift -= 4)
		*to++ = "0123456789abcdef"[value >> shift & 15];
	return to;
}

char *number_put_seconds(char *to, int64_t ns)
{
	uint64_t magnitude;

	to = put_sign(to, ns, &magnitude);
	to = number_put(to, magnitude / NS_PER_SECOND);
	*to++ = '.';
	*to++ = (char)('0' + magnitude % NS_PER_SECOND / EIGHT_DIGITS);
	return put_8_digits(to, (uint32_t)(magnitude % EIGHT_DIGITS));
}
