/* meter.h - one source's readings, as the energy that it used in each interval between them. */
#pragma once

#include "base/share.h"
#include "stream/power.h"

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

#define METER_NO_DEVICE UINT32_MAX

/* Zeroed, it has no readings. */
struct meter {
	name_id source, origin;
	uint32_t host, device; /* see stream/hosts.h; a CPU's meter has METER_NO_DEVICE */
	bool is_realtime;      /* its times are Unix times, as a log's are */
	VEC(struct point) points;

	/* After meter_settle(). The intervals are in order and do not overlap. */
	VEC(struct interval) intervals;
	uint64_t microjoules;
	int64_t span_ns;       /* the length of the intervals together */
	int64_t pause_ns;      /* the longest hole in the readings that was too long to bridge */
	bool has_overlaps;     /* some time was logged more than once */
	int64_t busy_until_ns; /* for energy.c */
};

void meter_fini(struct meter *meter);

/* Takes a QUANTITY_POWER or QUANTITY_ENERGY reading. They may come in any order. */
void meter_add(struct meter *meter, struct point point);

/* Uses the energy counter where it moved, and else integrates the power. */
void meter_settle(struct meter *meter);

/* The first interval that ends after @time_ns, or the number of intervals. */
size_t meter_find(const struct meter *meter, int64_t time_ns);
