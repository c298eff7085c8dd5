#include "join/energy/meters.h"

#include <inttypes.h>
#include <math.h>

#include "base/bisect.h"
#include "stream/origin.h"

/* A hole in the readings that is beyond both of these means that the logger was off. */
#define PAUSE_LEAST_NS (10 * NS_PER_SECOND)
#define PAUSE_LEAST_STEPS 10

#define MAX_JOULES 1e12

/* At ten readings a second, these are about half an hour and two hours. */
#define BATCH_POINTS ((size_t)1 << 15)
#define MAX_INTERVALS ((size_t)1 << 16)

struct point {
	name_id origin; /* loggers that run side by side each have their own */
	enum quantity quantity;
	int64_t time_ns;
	double value;
};

static void meter_fini(struct meter *meter)
{
	vec_fini(&meter->points);
	vec_fini(&meter->intervals);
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
			 (struct meter_interval){ start_ns, end_ns, microjoules, 0, { 0 } });
}

/*
 * A counter that stands still has not been updated yet, so its interval runs on. One that falls has
 * started again. Returns the point from which the next interval would start.
 */
static const struct point *add_counter(struct meter *meter, const struct point *points,
				       size_t count)
{
	const struct point *from = points;

	for (const struct point *to = points; to < points + count; to++) {
		if (to->value > from->value)
			add_interval(meter, from->time_ns, to->time_ns,
				     to_microjoules(to->value) - to_microjoules(from->value));
		if (to->value != from->value)
			from = to;
	}
	return from;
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
	const struct meter_interval *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns);
}

/* Each rank on a host logs every sensor there, and that energy was used only once. */
static void drop_overlaps(struct meter *meter)
{
	int64_t covered_ns = 0;
	size_t kept = 0;

	meter->microjoules = 0;
	meter->span_ns = 0;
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

static void join_short_intervals(struct meter *meter)
{
	size_t kept = 0;

	vec_for_each(&meter->intervals, interval) {
		struct meter_interval *last = kept ? &meter->intervals.items[kept - 1] : NULL;

		if (last && last->end_ns == interval->start_ns &&
		    interval->end_ns - last->start_ns <= meter->grain_ns) {
			last->end_ns = interval->end_ns;
			last->microjoules = number_add(last->microjoules, interval->microjoules);
		} else {
			meter->intervals.items[kept++] = *interval;
		}
	}
	meter->intervals.len = kept;
}

/* Turns the points into intervals. The last of each series stays, to start the next batch. */
static void settle_points(struct meter *meter)
{
	struct point *points = meter->points.items;
	size_t carried = 0;

	vec_sort(&meter->points, point_order);
	for (size_t at = 0; at < meter->points.len;) {
		size_t powers = run_length(meter, at, points[at].origin, QUANTITY_POWER);
		size_t energies =
			run_length(meter, at + powers, points[at].origin, QUANTITY_ENERGY);
		size_t before = meter->intervals.len;
		const struct point *last_energy =
			add_counter(meter, points + at + powers, energies);
		size_t distinct = merge_simultaneous(points + at, powers);

		if (meter->intervals.len == before)
			add_power(meter, points + at, distinct);
		if (powers)
			points[carried++] = points[at + distinct - 1];
		if (energies)
			points[carried++] = *last_energy;
		at += powers + energies;
	}
	meter->points.len = meter->carried_points = carried;
	drop_overlaps(meter);
	join_short_intervals(meter);
	while (meter->intervals.len > MAX_INTERVALS && meter->grain_ns < meter->span_ns / 2) {
		meter->grain_ns =
			2 * MAX(meter->grain_ns, meter->span_ns / (int64_t)meter->intervals.len);
		join_short_intervals(meter);
	}
}

static void add_point(struct meter *meter, struct point point)
{
	if (point.time_ns < 0 || point.value < 0)
		return;
	if (point.quantity == QUANTITY_UTILIZATION) {
		meter->was_busy |= point.value > 0;
		return;
	}
	vec_push(&meter->points, point);
	if (meter->points.len >= BATCH_POINTS + 2 * meter->carried_points)
		settle_points(meter);
}

size_t meter_find(const struct meter *meter, int64_t time_ns)
{
	return vec_bisect(&meter->intervals, interval, interval->end_ns <= time_ns);
}

void meters_fini(struct meters *meters)
{
	vec_for_each(&meters->all, meter)
		meter_fini(meter);
	vec_for_each(&meters->of_gpu, list)
		vec_fini(&list->meters);
	vec_for_each(&meters->of_host_cpus, list)
		vec_fini(&list->meters);
	hosts_fini(&meters->hosts);
	vec_fini(&meters->all);
	map_fini(&meters->by_source);
	map_fini(&meters->parents);
	map_fini(&meters->slices);
	free(meters->gpu_of_device);
	vec_fini(&meters->of_gpu);
	vec_fini(&meters->of_host_cpus);
}

static bool is_realtime(struct catalog *cat, name_id origin)
{
	return slice_equal(catalog_name(cat, origin_get(cat, origin, "clock")), SLICE("realtime"));
}

void meters_add(struct meters *meters, const struct record *rec, enum quantity quantity)
{
	struct catalog *cat = meters->hosts.cat;
	const struct counter *counter = &rec->counter;
	uint32_t host = hosts_host(&meters->hosts, rec->origin);
	uint64_t *index = map_put(&meters->by_source, map_key(host, counter->source));

	if (!*index) {
		struct meter meter = { .source = counter->source,
				       .origin = rec->origin,
				       .host = host };
		int64_t number;

		meter.is_realtime = is_realtime(cat, rec->origin);
		meter.device = power_gpu_number(cat, meter.source, &number)
				       ? hosts_device(&meters->hosts, rec->origin, UNKNOWN, number)
				       : METER_NO_DEVICE;
		vec_push(&meters->all, meter);
		*index = meters->all.len;
	}

	struct meter *meter = &meters->all.items[*index - 1];

	/* A log and a live reading of one sensor would count its energy twice. The first stays. */
	if (rec->origin == meter->origin || is_realtime(cat, rec->origin) == meter->is_realtime)
		add_point(meter, (struct point){ rec->origin, quantity, counter->time_ns,
						 counter->value });
}

/* CUDA and NVML do not agree on whether a slice's UUID starts with "GPU-" or "MIG-". */
static uint64_t slice_key(struct meters *meters, uint32_t device, name_id uuid)
{
	struct slice digits = catalog_name(meters->hosts.cat, uuid);

	if (!slice_strip_prefix(&digits, SLICE("GPU-")))
		slice_strip_prefix(&digits, SLICE("MIG-"));
	return map_key((uint32_t)hosts_device_at(&meters->hosts, device)->host,
		       catalog_add_name(meters->hosts.cat, digits));
}

void meters_observe(struct meters *meters, const struct record *rec)
{
	int64_t number;

	hosts_observe(&meters->hosts, rec);
	if (!hosts_is_gpu_label(meters->hosts.cat, rec, SLICE(".mig"), &number))
		return;

	uint32_t device = hosts_device(&meters->hosts, rec->origin, rec->label.pid, number);

	if (rec->label.pid == UNKNOWN)
		*map_put(&meters->parents, slice_key(meters, device, rec->label.value)) = device;
	else
		map_put(&meters->slices, device);
}

static bool name_has(const struct meters *meters, const struct meter *meter, struct slice word)
{
	return slice_search(catalog_name(meters->hosts.cat, meter->source), word);
}

static void explain(const struct meters *meters, const struct meter *meter, struct sink *sink)
{
	const char *source = catalog_name(meters->hosts.cat, meter->source).ptr;

	if (meter->has_overlaps && meter->is_realtime)
		sink_note(sink,
			  "several logs have %s at the same time, and it is counted once. If they "
			  "are of different machines, import each with its own --host",
			  source);
	if (!meter->intervals.len && !meter->points.len)
		return; /* it has only a utilization, and its importer has said so */
	if (!meter->intervals.len)
		sink_note(sink,
			  "%s is left out: it has one reading, or its counter never moved. "
			  "If the run was short, measure several with `perfrec --repeat N`",
			  source);
	else if (!meter->microjoules)
		sink_note(sink, "%s is left out: it always read 0 W, as a missing sensor does",
			  source);
	else if (meter->pause_ns)
		sink_note(sink,
			  "%s has no readings for as long as %" PRId64 " s; such time is left out",
			  source, meter->pause_ns / NS_PER_SECOND);
}

static void drop_unwanted(struct meters *meters, struct sink *sink)
{
	SCOPED(map) hosts_with_package = { 0 };
	size_t kept = 0, cores = 0;

	vec_for_each(&meters->all, meter)
		if (meter->microjoules && name_has(meters, meter, SLICE("package")))
			map_put(&hosts_with_package, meter->host);
	vec_for_each(&meters->all, meter) {
		bool is_inside = name_has(meters, meter, SLICE("core")) &&
				 map_get(&hosts_with_package, meter->host);

		cores += is_inside;
		if (!is_inside)
			explain(meters, meter, sink);
		if (is_inside || !meter->microjoules)
			meter_fini(meter);
		else
			meters->all.items[kept++] = *meter;
	}
	meters->all.len = kept;
	if (cores)
		sink_note(
			sink,
			"the energy of the cores is part of their package's, and is counted there");
}

/* The meter of the one GPU that a host is known to have, or NULL. */
static const struct meter *only_gpu(const struct meters *meters, int64_t host)
{
	const struct meter *found = NULL;
	size_t gpus = 0;

	for (uint32_t i = 0; i < hosts_device_count(&meters->hosts); i++) {
		const struct device *device = hosts_device_at(&meters->hosts, i);

		gpus += device->host == host && device->pid == UNKNOWN;
	}
	vec_for_each(&meters->all, meter)
		if (meter->host == host && meter->device != METER_NO_DEVICE)
			found = meter;
	return gpus == 1 ? found : NULL;
}

/*
 * A MIG slice has a UUID of its own and no sensor. Its parent is the GPU that lists it, or else the
 * host's only one. Live readings cover every GPU, but a log may be of just some.
 */
static void find_parent(struct meters *meters, uint32_t device)
{
	name_id uuid = hosts_device_uuid(&meters->hosts, device);
	const struct device *slice = hosts_device_at(&meters->hosts, device);

	if (!uuid || slice->pid == UNKNOWN || meters_of_device(meters, device)->meters.len)
		return;

	const uint64_t *parent = map_get(&meters->parents, slice_key(meters, device, uuid));
	const struct meter *only = parent ? NULL : only_gpu(meters, slice->host);

	if (parent)
		meters->gpu_of_device[device] = meters->gpu_of_device[*parent];
	else if (only && (!only->is_realtime || map_get(&meters->slices, device)))
		meters->gpu_of_device[device] = meters->gpu_of_device[only->device];
}

void meters_settle(struct meters *meters, struct sink *sink)
{
	vec_for_each(&meters->all, meter)
		settle_points(meter);
	drop_unwanted(meters, sink);
	meters->gpu_of_device = hosts_match_devices(&meters->hosts);
	vec_for_each(&meters->all, meter) {
		struct meter_list *list =
			meter->device == METER_NO_DEVICE
				? vec_at(&meters->of_host_cpus, meter->host)
				: vec_at(&meters->of_gpu, meters->gpu_of_device[meter->device]);

		vec_push(&list->meters, meter);
	}
	for (uint32_t device = 0; device < hosts_device_count(&meters->hosts); device++)
		find_parent(meters, device);
}

const struct meter_list *meters_of_device(struct meters *meters, uint32_t device)
{
	return vec_at(&meters->of_gpu, meters->gpu_of_device[device]);
}

const struct meter_list *meters_of_cpus(struct meters *meters, uint32_t host)
{
	return vec_at(&meters->of_host_cpus, host);
}
