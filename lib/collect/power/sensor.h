/* sensor.h - something on this machine that measures power or energy. */
#pragma once

#include "base/error.h"
#include "stream/sink.h"

/* What one read of a sensor gave. A value that it lacks, or failed to give, is NAN. */
struct sensor_values {
	double joules; /* a counter with any start */
	double watts;
	double utilization;
};

/* Embed it, and recover the outer struct with CONTAINER_OF(). */
struct sensor {
	name_id source;
	double wraps_at_joules; /* 0 if the counter never wraps */
	double most_watts;	/* more than the device can draw */
	struct sensor_values (*read)(struct sensor *self);
	void (*free)(struct sensor *self);
};

struct sensors {
	VEC(struct sensor *) list;
};

static inline void sensors_fini(struct sensors *sensors)
{
	vec_for_each(&sensors->list, sensor)
		(*sensor)->free(*sensor);
	vec_fini(&sensors->list);
}

/*
 * Each adds the sensors that it finds, and notes any that is there but gives nothing. If it adds
 * none it fills @why_none and returns false.
 */
typedef bool sensor_finder(struct sensors *to, struct sink *sink, struct error *why_none);
sensor_finder nvml_find_sensors, rapl_find_sensors;
