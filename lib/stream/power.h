/* power.h - power readings as counter records, whether from a sensor or from a log. */
#pragma once

#include "base/number.h"
#include "stream/sink.h"

/* Sensors move some ten times a second, so a shorter span is off by a fifth or more. */
#define POWER_LEAST_SPAN_NS (500 * NS_PER_MS)

/* Several times what any package draws, with its memory. A reading above it is a sensor's glitch.
 */
#define POWER_MOST_CPU_WATTS 2000.0

/* The same for a GPU whose power limit is @limit_watts, or 0 if that is not known. */
double power_most_gpu_watts(double limit_watts);

enum quantity {
	QUANTITY_POWER,	      /* W */
	QUANTITY_ENERGY,      /* J since the source's first reading */
	QUANTITY_UTILIZATION, /* % */
	/* Of a whole run, so without a time. */
	QUANTITY_TOTAL_ENERGY, /* J */
	QUANTITY_MEAN_POWER,   /* W */
	QUANTITY_OTHER,
};

struct power_reading {
	int64_t time_ns;
	name_id source;
	enum quantity quantity;
	double value;
};

void power_reading_put(struct sink *sink, name_id origin, struct power_reading reading);

enum quantity power_reading_quantity(const struct catalog *cat, const struct counter *counter);

/* "gpuN", and back. */
name_id power_gpu_source(struct catalog *cat, int64_t number);
bool power_gpu_number(const struct catalog *cat, name_id source, int64_t *number);

/* Notes that a run of @span_ns is too short to measure, and what to do about it. */
void power_note_short_run(struct sink *sink, int64_t span_ns);
