/* The parts of perfrec that no quick run reaches. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/number.h"
#include "collect/perf/pace.h"
#include "supervise/cgroup.h"

#define OUTER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define INNER "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"

static void each_runtime_gives_its_container_id(void **state)
{
	static const char *const cases[][2] = {
		{ "12:cpu:/docker/" OUTER "\n0::/\n", OUTER },
		{ "0::/system.slice/docker-" OUTER ".scope\n", OUTER },
		{ "0::/kubepods.slice/kubepods-pod1a2b_3c.slice/cri-containerd-" OUTER ".scope",
		  OUTER },
		{ "0::/machine.slice/libpod-" OUTER ".scope/container\n", OUTER },
		{ "0::/docker/" OUTER "/docker/" INNER, INNER },
		{ "0::/lxc.payload.web1/init.scope\n", "web1" },
		{ "1:cpu:/lxc.payload.web1\n0::/x\n", "web1" },
		{ "0::/user.slice/user-1000.slice/session-3.scope\n", "" },
		{ "0::/" OUTER "0\n", "" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_true(slice_equal(cgroup_container_id(slice_of(cases[i][0])),
					slice_of(cases[i][1])));
}

static void a_long_run_ends_near_99_hz_with_one_event(void **state)
{
	struct pace pace;

	pace_init_slowing(&pace, 9999);
	pace_advance(&pace, 2 * NS_PER_MS);
	assert_int_equal(pace.due, 0);
	pace_advance(&pace, 3600 * NS_PER_SECOND);
	pace_advance(&pace, 0);
	pace.current = pace.due;
	assert_in_range(pace_rate_hz(&pace), 84, 114);
	pace_drop_past(&pace);
	assert_int_equal(pace.len, 1);
	assert_in_range(pace_rate_hz(&pace), 84, 114);
}

static void a_rate_is_near_the_one_asked_for_and_never_on_it(void **state)
{
	uint64_t lowest = UINT64_MAX, highest = 0;
	struct pace pace;

	for (int i = 0; i < 1000; i++) {
		pace_init_fixed(&pace, 500);
		assert_not_in_range(pace_rate_hz(&pace), 491, 509);
		lowest = MIN(lowest, pace_rate_hz(&pace));
		highest = MAX(highest, pace_rate_hz(&pace));
	}
	assert_in_range(lowest, 475, 477);
	assert_in_range(highest, 523, 525);
	pace_init_fixed(&pace, 1);
	assert_int_equal(pace_rate_hz(&pace), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtime_gives_its_container_id),
		cmocka_unit_test(a_long_run_ends_near_99_hz_with_one_event),
		cmocka_unit_test(a_rate_is_near_the_one_asked_for_and_never_on_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
