#include "stream/power.h"

#include <inttypes.h>

#include "base/mem.h"

#define MOST_GPU_WATTS 5000.0

static const struct {
	const char *name, *unit;
} quantities[QUANTITY_OTHER] = {
	[QUANTITY_POWER] = { "power", "W" },
	[QUANTITY_ENERGY] = { "energy", "J" },
	[QUANTITY_UTILIZATION] = { "utilization", "%" },
	[QUANTITY_TOTAL_ENERGY] = { "total-energy", "J" },
	[QUANTITY_MEAN_POWER] = { "mean-power", "W" },
};

void power_reading_put(struct sink *sink, name_id origin, struct power_reading reading)
{
	struct record rec = { .kind = RECORD_COUNTER, .origin = origin };

	rec.counter = (struct counter){
		.time_ns = reading.time_ns,
		.source = reading.source,
		.quantity = catalog_add_string(sink->cat, quantities[reading.quantity].name),
		.value = reading.value,
		.unit = catalog_add_string(sink->cat, quantities[reading.quantity].unit),
	};
	sink_put(sink, &rec);
}

enum quantity power_reading_quantity(const struct catalog *cat, const struct counter *counter)
{
	struct slice name = catalog_name(cat, counter->quantity);
	struct slice unit = catalog_name(cat, counter->unit);
	enum quantity quantity = 0;

	while (quantity < QUANTITY_OTHER &&
	       !(slice_equal(name, slice_of(quantities[quantity].name)) &&
		 slice_equal(unit, slice_of(quantities[quantity].unit))))
		quantity++;
	return quantity;
}

name_id power_gpu_source(struct catalog *cat, int64_t number)
{
	AUTO_FREE char *name = xasprintf("gpu%" PRId64, number);

	return catalog_add_string(cat, name);
}

bool power_gpu_number(const struct catalog *cat, name_id source, int64_t *number)
{
	struct slice name = catalog_name(cat, source);

	return slice_strip_prefix(&name, SLICE("gpu")) && number_parse_signed(name, number);
}

void power_note_short_run(struct sink *sink, int64_t span_ns)
{
	sink_note(sink,
		  "the run took %" PRId64 " ms, which is shorter than the power readings can "
		  "resolve, so its joules are a rough guess; measure several runs with "
		  "`perfrec --repeat N`",
		  span_ns / NS_PER_MS);
}

double power_most_gpu_watts(double limit_watts)
{
	/* The limit holds on average: an instant's draw can be twice as much. */
	return limit_watts >= 1 ? MIN(3 * limit_watts, MOST_GPU_WATTS) : MOST_GPU_WATTS;
}
