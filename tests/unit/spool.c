/* The spool, with enough items that it must merge runs from its file, and exact shares. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/share.h"
#include "base/spool.h"
#include "tests/support/random.h"

#define ITEMS 60000

/* Large, so that few fill several runs, and of a size that divides no buffer. */
struct item {
	uint64_t key, serial;
	char ballast[984];
};

static int item_order(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return COMPARE(a->key, b->key);
}

static struct spool *filled(spool_order *order, uint64_t count)
{
	struct spool *spool = spool_new(sizeof(struct item), order);

	for (uint64_t serial = 0; serial < count; serial++)
		spool_add(spool, &(struct item){ .key = random_below(5000), .serial = serial });
	return spool;
}

static void items_come_back_sorted_each_time(void **state)
{
	AUTO(spool) *spool = filled(item_order, ITEMS);
	struct error err;

	for (int pass = 0; pass < 2; pass++) {
		AUTO_FREE bool *seen = xcalloc(ITEMS, sizeof(*seen));
		uint64_t last_key = 0, count = 0;

		spool_rewind(spool);
		for (const struct item *item; (item = spool_next(spool)); count++) {
			assert_true(item->key >= last_key);
			assert_false(seen[item->serial]);
			seen[item->serial] = true;
			last_key = item->key;
		}
		assert_int_equal(count, ITEMS);
	}
	assert_true(spool_ok(spool, &err));
}

static void without_an_order_they_come_back_as_added(void **state)
{
	for (uint64_t count = 0; count <= ITEMS; count += ITEMS) {
		AUTO(spool) *spool = filled(NULL, count);
		uint64_t serial = 0;

		spool_rewind(spool);
		for (const struct item *item; (item = spool_next(spool)); serial++)
			assert_int_equal(item->serial, serial);
		assert_int_equal(serial, count);
		assert_null(spool_next(spool));
	}
}

static void shares_add_up_exactly(void **state)
{
	for (int round = 0; round < 1000; round++) {
		uint64_t parts[20], amount = random_magnitude(), given = 0;
		struct share share = { amount, 0 };

		for (size_t i = 0; i < ARRAY_LEN(parts); i++)
			share.parts += parts[i] = random_magnitude() / 32 + (i == 0);
		for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
			uint64_t taken = share_take(&share, parts[i]);

			assert_true(parts[i] || !taken);
			given += taken;
		}
		assert_int_equal(given, amount);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(items_come_back_sorted_each_time),
		cmocka_unit_test(without_an_order_they_come_back_as_added),
		cmocka_unit_test(shares_add_up_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
