#include "join/energy/meters.h"

#include <inttypes.h>

#include "base/buf.h"
#include "stream/origin.h"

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
		meter_add(meter, (struct point){ rec->origin, quantity, counter->time_ns,
						 counter->value });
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

void meters_settle(struct meters *meters, struct sink *sink)
{
	vec_for_each(&meters->all, meter)
		meter_settle(meter);
	drop_unwanted(meters, sink);
	meters->gpu_of_device = hosts_match_devices(&meters->hosts);
	vec_for_each(&meters->all, meter) {
		struct meter_list *list =
			meter->device == METER_NO_DEVICE
				? vec_at(&meters->of_host_cpus, meter->host)
				: vec_at(&meters->of_gpu, meters->gpu_of_device[meter->device]);

		vec_push(&list->meters, meter);
	}
}

const struct meter_list *meters_of_device(struct meters *meters, uint32_t device)
{
	return vec_at(&meters->of_gpu, meters->gpu_of_device[device]);
}

const struct meter_list *meters_of_cpus(struct meters *meters, uint32_t host)
{
	return vec_at(&meters->of_host_cpus, host);
}
