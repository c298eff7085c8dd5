#include "view/amount.h"

#include <stdio.h>

#include "base/number.h"
#include "stream/catalog.h"

/* Each of @names is @factor times the one before. */
static struct amount amount_scaled(uint64_t weight, const char *const *names, double factor)
{
	struct amount amount;
	double value = (double)weight;
	size_t step = 0;

	for (; value >= 999.5 && names[step + 1]; step++)
		value /= factor;

	int decimals = !step || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;

	snprintf(amount.text, sizeof(amount.text), "%.*f %s", decimals, value, names[step]);
	return amount;
}

static struct amount amount_decimal(double value)
{
	struct amount amount;

	snprintf(amount.text, sizeof(amount.text), value >= 1 ? "%.2f" : "%.3g", value);
	return amount;
}

struct amount amount_of(uint64_t weight, struct slice unit)
{
	static const char *const times[] = { "ns", "us", "ms", "s", NULL };
	static const char *const energies[] = { "uJ", "mJ", "J", "kJ", "MJ", NULL };
	static const char *const sizes[] = { "B", "KiB", "MiB", "GiB", "TiB", NULL };

	if (slice_equal(unit, SLICE(UNIT_NS)))
		return amount_scaled(weight, times, 1000);
	if (slice_equal(unit, SLICE(UNIT_MICROJOULES)))
		return amount_scaled(weight, energies, 1000);
	if (slice_equal(unit, SLICE(UNIT_BYTES)))
		return amount_scaled(weight, sizes, 1024);
	if (slice_equal(unit, SLICE(UNIT_MILLIONTHS)))
		return amount_decimal((double)weight / 1e6);
	if (slice_equal(unit, SLICE(UNIT_BILLIONTHS)))
		return amount_decimal((double)weight / 1e9);
	return amount_count(weight);
}

struct amount amount_time(uint64_t ns)
{
	return amount_of(ns, SLICE(UNIT_NS));
}

struct amount amount_count(uint64_t count)
{
	struct amount amount = { 0 };
	char digits[NUMBER_MAX_LEN];
	const char *end = number_put(digits, count);
	char *to = amount.text;

	for (const char *digit = digits; digit < end; digit++) {
		if (digit > digits && (end - digit) % 3 == 0)
			*to++ = ',';
		*to++ = *digit;
	}
	return amount;
}

struct amount amount_share(uint64_t part, uint64_t whole)
{
	struct amount amount;

	snprintf(amount.text, sizeof(amount.text), "%.1f%%", 100 * fraction_of(part, whole));
	return amount;
}
