/* meter.h - one source's readings, as the energy that it used in each interval between them. */
#pragma once

#include "base/share.h"
#include "power/reading.h"

struct interval {
	int64_t start_ns, end_ns;
	uint64_t microjoules;

	/* For energy.c: how long something ran, and what those that ran are owed. */
	uint64_t busy_ns;
	struct share owed;
};

struct point {
	name_id origin; /* loggers that run side by side each have their own */
	enum quantity quantity;
	int64_t time_ns;
	double value;
};

/* Zeroed, it has no readings. */
struct meter {
	name_id source, origin;
	uint32_t host;
	VEC(struct point) points;

	/* After meter_settle(). The intervals are in order and do not overlap. */
	VEC(struct interval) intervals;
	uint64_t microjoules;
	int64_t span_ns;  /* the length of the intervals together */
	int64_t pause_ns; /* of holes in the readings, too long to bridge */
};

void meter_fini(struct meter *meter);

/* Takes a QUANTITY_POWER or QUANTITY_ENERGY reading. They may come in any order. */
void meter_add(struct meter *meter, struct point point);

/* Uses the energy counter where it moved, and else integrates the power. */
void meter_settle(struct meter *meter);

/* The first interval that ends after @time_ns, or the number of intervals. */
size_t meter_find(const struct meter *meter, int64_t time_ns);
