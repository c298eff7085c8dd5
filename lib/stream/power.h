/* power.h - power readings as counter records, whether from a sensor or from a log. */
#pragma once

#include "base/number.h"
#include "stream/sink.h"

/* Sensors move some ten times a second, so a shorter span is off by a fifth or more. */
#define READING_LEAST_SPAN_NS (500 * NS_PER_MS)

enum quantity {
	QUANTITY_POWER,	      /* W */
	QUANTITY_ENERGY,      /* J since the source's first reading */
	QUANTITY_UTILIZATION, /* % */
	/* Of a whole run, so without a time. */
	QUANTITY_TOTAL_ENERGY, /* J */
	QUANTITY_MEAN_POWER,   /* W */
	QUANTITY_OTHER,
};

struct reading {
	int64_t time_ns;
	name_id source;
	enum quantity quantity;
	double value;
};

void reading_put(struct sink *sink, name_id origin, struct reading reading);

enum quantity reading_quantity(const struct catalog *cat, const struct counter *counter);

/* "gpuN", and back. */
name_id reading_gpu_source(struct catalog *cat, int64_t number);
bool reading_gpu_number(const struct catalog *cat, name_id source, int64_t *number);

/* Notes that a run of @span_ns is too short to measure, and what to do about it. */
void reading_note_short_run(struct sink *sink, int64_t span_ns);
