/* The base library against the C library, on seeded random values. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "base/ahead.h"
#include "base/input.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/number.h"
#include "base/utf8.h"
#include "tests/support/random.h"

#define ROUNDS 200000

static void numbers_print_and_scan_as_printf_does(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t value = random_magnitude(), back;
		char ours[64] = { 0 }, theirs[64];
		char *end = number_put(ours, value);

		*end = '\0';
		sprintf(theirs, "%" PRIu64, value);
		assert_string_equal(ours, theirs);
		assert_ptr_equal(number_scan(ours, &back), end);
		assert_int_equal(back, value);

		*number_put_in_list(ours, (uint32_t)value) = '\0';
		sprintf(theirs, "%" PRIu32, (uint32_t)value);
		assert_string_equal(ours, theirs);

		end = number_put_hex(ours, value);
		assert_true(number_parse_hex(slice_between(ours, end), &back));
		assert_int_equal(back, value);
	}
}

static void times_keep_every_nanosecond(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		int64_t ns = random_magnitude() >> 1, back;
		char ours[64], theirs[64];

		*number_put_seconds(ours, ns) = '\0';
		sprintf(theirs, "%" PRId64 ".%09" PRId64, ns / NS_PER_SECOND, ns % NS_PER_SECOND);
		assert_string_equal(ours, theirs);
		assert_true(number_parse_seconds(slice_between(ours, number_put_seconds(ours, -ns)),
						 &back));
		assert_int_equal(back, -ns);
	}
}

static void bad_numbers_are_refused(void **state)
{
	char too_large[32] = "18446744073709551616";
	uint64_t value;
	int64_t ns;
	double real;

	assert_null(number_scan(too_large, &value));
	assert_false(number_parse(slice_of(too_large), &value));
	assert_false(number_parse(SLICE(""), &value));
	assert_false(number_parse_hex(SLICE("10000000000000000"), &value));
	assert_false(number_parse_seconds(SLICE("9223372037"), &ns));
	assert_false(number_parse_seconds(SLICE("1.5x"), &ns));
	assert_false(number_parse_real(SLICE("1e999"), &real));
	assert_false(number_parse_duration(SLICE("-1s"), &ns));
}

static void units_scale(void **state)
{
	uint64_t bytes;
	int64_t ns;

	assert_true(number_parse_seconds(SLICE("333.745779"), &ns));
	assert_int_equal(ns, 333745779000);
	assert_true(number_parse_duration(SLICE("1.5m"), &ns));
	assert_int_equal(ns, 90 * NS_PER_SECOND);
	assert_true(number_parse_duration(SLICE("200ms"), &ns));
	assert_int_equal(ns, 200 * NS_PER_MS);
	assert_true(number_parse_size(SLICE("2MiB"), &bytes));
	assert_int_equal(bytes, 2 << 20);
}

static void tables_keep_every_key_as_they_grow(void **state)
{
	SCOPED(intern) table = { 0 };
	SCOPED(map) map = { 0 };
	size_t position = 0, seen = 0;

	for (uint64_t i = 0; i < ROUNDS; i++) {
		*map_put(&map, i << 32) = i;
		assert_int_equal(intern_add(&table, KEY_OF(i)), i);
	}
	for (uint64_t i = 0; i < ROUNDS; i++) {
		assert_int_equal(*map_get(&map, i << 32), i);
		assert_int_equal(intern_find(&table, KEY_OF(i)), i);
	}
	while (map_next(&map, &position))
		seen++;
	assert_int_equal(seen, ROUNDS);
	assert_null(map_get(&map, 1));
	assert_int_equal(intern_find(&table, SLICE("absent")), INTERN_ABSENT);
}

static void many_keys_are_numbered_as_they_would_be_one_by_one(void **state)
{
	SCOPED(intern) at_once = { 0 };
	SCOPED(intern) singly = { 0 };
	uint64_t values[75];
	struct slice keys[ARRAY_LEN(values)];
	uint32_t numbers[ARRAY_LEN(values)];

	for (int round = 0; round < 1000; round++) {
		for (size_t i = 0; i < ARRAY_LEN(values); i++) {
			values[i] = random_magnitude();
			keys[i] = slice_head(KEY_OF(values[i]), i % 9);
		}
		intern_add_many(&at_once, keys, ARRAY_LEN(keys), numbers);
		for (size_t i = 0; i < ARRAY_LEN(keys); i++)
			assert_int_equal(numbers[i], intern_add(&singly, keys[i]));
	}
}

static struct counting {
	struct ahead *ahead;
	int ring[5], filled, used;
	int early; /* how often the caller had not caught up */
} counting;

static size_t fill_with_count(void *context, size_t place)
{
	if (counting.filled % 7 == 0) {
		ahead_catch_up(counting.ahead);
		counting.early += counting.used != counting.filled;
	}
	counting.ring[place] = counting.filled;
	return counting.filled++ < 10000;
}

static void batches_that_are_filled_ahead_come_in_order(void **state)
{
	counting.ahead = ahead_new(ARRAY_LEN(counting.ring), SIZE_MAX, fill_with_count, NULL);
	for (size_t place; ahead_next(counting.ahead, &place); counting.used++)
		assert_int_equal(counting.ring[place], counting.used);
	ahead_free(counting.ahead);
	assert_int_equal(counting.used, 10000);
	assert_int_equal(counting.early, 0);
}

static void a_hole_is_skipped_and_the_end_is_not(void **state)
{
	const off_t hole = (off_t)1 << 40;
	int fd = memfd_create("sparse", 0);

	assert_int_equal(pwrite(fd, "after", 5, hole), 5);

	AUTO(input) *in = input_from_fd(fd, "sparse");

	assert_true(input_skip(in, hole));
	assert_true(slice_equal(input_peek(in, 9), SLICE("after")));
	assert_false(input_skip(in, hole));
}

static void only_well_formed_characters_decode(void **state)
{
	uint32_t code;

	assert_int_equal(utf8_decode(SLICE("\xe2\x82\xac"), &code), 3);
	assert_int_equal(code, 0x20ac);
	assert_int_equal(utf8_decode(SLICE("\xe2\x82"), &code), 0);
	assert_int_equal(utf8_decode(SLICE("\xc0\xaf"), &code), 0);
	assert_int_equal(utf8_decode(SLICE("\xed\xa0\x80"), &code), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_print_and_scan_as_printf_does),
		cmocka_unit_test(times_keep_every_nanosecond),
		cmocka_unit_test(bad_numbers_are_refused),
		cmocka_unit_test(units_scale),
		cmocka_unit_test(tables_keep_every_key_as_they_grow),
		cmocka_unit_test(many_keys_are_numbered_as_they_would_be_one_by_one),
		cmocka_unit_test(batches_that_are_filled_ahead_come_in_order),
		cmocka_unit_test(a_hole_is_skipped_and_the_end_is_not),
		cmocka_unit_test(only_well_formed_characters_decode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
