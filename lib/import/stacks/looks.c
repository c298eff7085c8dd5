#include "import/stacks/looks.h"

#include "base/bisect.h"
#include "base/mem.h"

/* py-spy mostly notes the time this near to the end of a look. */
#define USUAL_ERROR_NS (100 * NS_PER_US)

#define LONGEST_LAG_NS (30 * NS_PER_MS)

/* The lags that are tried come from so many times, in case that the first looks were missed. */
#define PROPOSING_TIMES 8

size_t looks_started(const struct look_list *looks, int64_t time_ns)
{
	return vec_bisect(looks, look, look->start_ns <= time_ns);
}

const struct look *looks_find(const struct look_list *looks, int64_t time_ns, int64_t slack_ns)
{
	size_t started = looks_started(looks, time_ns);
	const struct look *last = started ? &looks->items[started - 1] : NULL;

	return last && time_ns - last->end_ns <= slack_ns ? last : NULL;
}

static size_t first_to_end_near(const struct look_list *looks, int64_t time_ns)
{
	return vec_bisect(looks, look, look->end_ns < time_ns - USUAL_ERROR_NS);
}

static size_t count_hits(const struct look_list *looks, const int64_t *times_ns, size_t count,
			 int64_t lag_ns)
{
	size_t hits = 0;

	for (size_t i = 0; i < count; i++) {
		int64_t time_ns = times_ns[i] + lag_ns;
		size_t index = first_to_end_near(looks, time_ns);

		hits += index < looks->len &&
			looks->items[index].end_ns <= time_ns + USUAL_ERROR_NS;
	}
	return hits;
}

/* py-spy looks at random times, so only the true lag lines many of them up. */
int64_t looks_find_lag(const struct look_list *looks, const int64_t *times_ns, size_t count)
{
	size_t most_hits = 0;
	int64_t best_ns = 0;

	for (size_t i = 0; i < MIN(count, PROPOSING_TIMES); i++) {
		for (size_t j = first_to_end_near(looks, times_ns[i]); j < looks->len; j++) {
			int64_t lag_ns = looks->items[j].end_ns - times_ns[i];

			if (lag_ns > LONGEST_LAG_NS)
				break;

			size_t hits = count_hits(looks, times_ns, count, lag_ns);

			if (hits > most_hits || (hits == most_hits && lag_ns < best_ns)) {
				most_hits = hits;
				best_ns = lag_ns;
			}
		}
	}
	return best_ns;
}
