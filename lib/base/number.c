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

bool number_parse_hex(struct slice text, uint64_t *value)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < text.len; i++) {
		unsigned digit = (unsigned)(text.ptr[i] - '0');
		unsigned letter = (unsigned)((text.ptr[i] | 0x20) - 'a');

		if ((digit > 9 && letter > 5) || sum >> 60)
			return false;
		sum = sum << 4 | (digit <= 9 ? digit : letter + 10);
	}
	*value = sum;
	return text.len;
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

#define EIGHT_DIGITS 100000000

/* The eight digits of @value, as bytes from 0 to 9 with the first digit in the lowest. */
static inline uint64_t split_digits(uint64_t value)
{
	/* Split into two lanes of 4 digits, four of 2 and eight of 1, dividing by multiplying. */
	uint64_t fours = value / 10000 | (value % 10000) << 32;
	uint64_t high = (fours * 10486 >> 20) & 0x0000007f0000007f;
	uint64_t twos = high | (fours - high * 100) << 16;

	high = (twos * 103 >> 10) & 0x000f000f000f000f;
	return high | (twos - high * 10) << 8;
}

static char *put_digits(char *to, uint64_t digits, unsigned skipped)
{
	uint64_t text = htole64((digits | 0x3030303030303030) >> 8 * skipped);

	memcpy(to, &text, sizeof(text));
	return to + 8 - skipped;
}

char *number_put(char *to, uint64_t value)
{
	if (value < 10) {
		*to = (char)('0' + value);
		return to + 1;
	}
	if (value >= EIGHT_DIGITS)
		return put_digits(number_put(to, value / EIGHT_DIGITS),
				  split_digits(value % EIGHT_DIGITS), 0);

	uint64_t digits = split_digits(value);

	return put_digits(to, digits, (unsigned)__builtin_ctzll(digits) / 8);
}

static char *put_sign(char *to, int64_t value, uint64_t *magnitude)
{
	*magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	*to = '-';
	return to + (value < 0);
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
	return put_digits(to, split_digits(magnitude % EIGHT_DIGITS), 0);
}
