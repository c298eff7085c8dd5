#include "join/energy/meter.h"

#include <math.h>

#include "base/bisect.h"

/* A hole in the readings that is beyond both of these means that the logger was off. */
#define PAUSE_LEAST_NS (10 * NS_PER_SECOND)
#define PAUSE_LEAST_STEPS 10

#define MAX_JOULES 1e12

void meter_fini(struct meter *meter)
{
	vec_fini(&meter->points);
	vec_fini(&meter->intervals);
}

void meter_add(struct meter *meter, struct point point)
{
	if (point.time_ns >= 0 && point.value >= 0)
		vec_push(&meter->points, point);
}

static int point_order(const void *left, const void *right)
{
	const struct point *a = left, *b = right;

	return COMPARE(a->origin, b->origin) ?:
	       COMPARE(a->quantity, b->quantity) ?:
	       COMPARE(a->time_ns, b->time_ns)	 ?:
						   COMPARE(a->value, b->value);
}

static uint64_t to_microjoules(double joules)
{
	return (uint64_t)llround(MIN(joules, MAX_JOULES) * 1e6);
}

static void add_interval(struct meter *meter, int64_t start_ns, int64_t end_ns,
			 uint64_t microjoules)
{
	if (start_ns < end_ns)
		vec_push(&meter->intervals,
			 (struct interval){ start_ns, end_ns, microjoules, 0, { 0 } });
}

/*
 * A counter that stands still has not been updated yet, so its interval runs on. One that falls has
 * started again. Returns whether it ever rose.
 */
static bool add_counter(struct meter *meter, const struct point *points, size_t count)
{
	const struct point *from = points;
	size_t before = meter->intervals.len;

	for (const struct point *to = points; to < points + count; to++) {
		if (to->value > from->value)
			add_interval(meter, from->time_ns, to->time_ns,
				     to_microjoules(to->value) - to_microjoules(from->value));
		if (to->value != from->value)
			from = to;
	}
	return meter->intervals.len > before;
}

static int step_order(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static int64_t median_step_ns(const struct point *points, size_t count)
{
	VEC(int64_t) steps = { 0 };

	for (size_t i = 1; i < count; i++)
		vec_push(&steps, points[i].time_ns - points[i - 1].time_ns);
	vec_sort(&steps, step_order);

	int64_t median_ns = steps.len ? steps.items[(steps.len - 1) / 2] : 0;

	vec_fini(&steps);
	return median_ns;
}

/* A spreadsheet rounds times to the second, and then each second has the mean of its readings. */
static size_t merge_simultaneous(struct point *points, size_t count)
{
	size_t kept = 0;

	for (size_t start = 0, end; start < count; start = end) {
		double mean = 0;

		for (end = start; end < count && points[end].time_ns == points[start].time_ns;
		     end++)
			mean += (points[end].value - mean) / (double)(end - start + 1);
		points[kept] = points[start];
		points[kept++].value = mean;
	}
	return kept;
}

static void add_power(struct meter *meter, const struct point *points, size_t count)
{
	int64_t usual_ns = median_step_ns(points, count);

	for (size_t i = 1; i < count; i++) {
		const struct point *from = &points[i - 1], *to = &points[i];
		int64_t step_ns = to->time_ns - from->time_ns;
		double watts = from->value / 2 + to->value / 2;

		if (step_ns > PAUSE_LEAST_NS && step_ns / PAUSE_LEAST_STEPS > usual_ns)
			meter->pause_ns = MAX(meter->pause_ns, step_ns);
		else
			add_interval(meter, from->time_ns, to->time_ns,
				     to_microjoules(watts * ((double)step_ns / NS_PER_SECOND)));
	}
}

static int interval_order(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns);
}

/* Each rank on a host logs every sensor there, and that energy was used only once. */
static void drop_overlaps(struct meter *meter)
{
	int64_t covered_ns = 0;
	size_t kept = 0;

	vec_sort(&meter->intervals, interval_order);
	vec_for_each(&meter->intervals, interval) {
		meter->has_overlaps |= interval->start_ns < covered_ns;
		if (interval->end_ns <= covered_ns)
			continue;

		struct share whole = { interval->microjoules,
				       (uint64_t)(interval->end_ns - interval->start_ns) };

		interval->start_ns = MAX(interval->start_ns, covered_ns);
		interval->microjoules =
			share_take(&whole, (uint64_t)(interval->end_ns - interval->start_ns));
		covered_ns = interval->end_ns;
		meter->microjoules = number_add(meter->microjoules, interval->microjoules);
		meter->span_ns += interval->end_ns - interval->start_ns;
		meter->intervals.items[kept++] = *interval;
	}
	meter->intervals.len = kept;
}

/* How many points from @start on have @origin and @quantity. */
static size_t run_length(const struct meter *meter, size_t start, name_id origin,
			 enum quantity quantity)
{
	size_t end = start;

	while (end < meter->points.len && meter->points.items[end].origin == origin &&
	       meter->points.items[end].quantity == quantity)
		end++;
	return end - start;
}

void meter_settle(struct meter *meter)
{
	vec_sort(&meter->points, point_order);
	for (size_t at = 0; at < meter->points.len;) {
		struct point *first = &meter->points.items[at];
		size_t powers = run_length(meter, at, first->origin, QUANTITY_POWER);
		size_t energies = run_length(meter, at + powers, first->origin, QUANTITY_ENERGY);

		if (!add_counter(meter, first + powers, energies))
			add_power(meter, first, merge_simultaneous(first, powers));
		at += powers + energies;
	}
	vec_fini(&meter->points);
	drop_overlaps(meter);
}

size_t meter_find(const struct meter *meter, int64_t time_ns)
{
	return vec_bisect(&meter->intervals, interval, interval->end_ns <= time_ns);
}
