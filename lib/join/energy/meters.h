/*
 * meters.h - the sources of a stream's power readings, and which of them measures a sample.
 *
 * A meter turns one source's readings into intervals, each with the energy that was used in it: the
 * rise of the energy counter where that moves, and else the trapezoid under the power. Its memory
 * is bounded. Readings become intervals a batch at a time, and after some hours neighbouring
 * intervals are joined, which keeps the total and makes only the shares coarser.
 */
#pragma once

#include "base/share.h"
#include "stream/hosts.h"
#include "stream/power.h"

#define METER_NO_DEVICE UINT32_MAX

struct meter_interval {
	int64_t start_ns, end_ns;
	uint64_t microjoules;

	/* For energy.c: how long something ran, and what those that ran are owed. */
	uint64_t busy_ns;
	struct share owed;
};

struct meter {
	name_id source, origin;
	uint32_t host, device;	  /* see stream/hosts.h; a CPU's meter has METER_NO_DEVICE */
	bool is_realtime;	  /* its times are Unix times, as a log's are */
	bool was_busy;		  /* its utilization was not always 0 */
	VEC(struct point) points; /* readings that are not yet intervals */
	size_t carried_points;	  /* from the last batch */
	int64_t grain_ns;	  /* shorter intervals are joined */

	/* After meters_settle(). The intervals are in order and do not overlap. */
	VEC(struct meter_interval) intervals;
	uint64_t microjoules;
	int64_t span_ns;   /* the length of the intervals together */
	int64_t pause_ns;  /* the longest hole in the readings that was too long to bridge */
	bool has_overlaps; /* some time was logged more than once */

	/* For energy.c */
	int64_t busy_until_ns;
	bool has_work, is_left_out;
};

/* The first interval that ends after @time_ns, or the number of intervals. */
size_t meter_find(const struct meter *meter, int64_t time_ns);

struct meter_list {
	VEC(struct meter *) meters;
};

/* Set hosts.cat and zero the rest. */
struct meters {
	struct hosts hosts;
	VEC(struct meter) all; /* in the order first seen */
	struct map by_source;  /* host and source -> the index, plus 1 */
	struct map parents;    /* host and a MIG slice's bare UUID -> the machine's device */
	struct map slices;     /* the devices that their process says are MIG slices */

	/* After meters_settle(). */
	uint32_t *gpu_of_device;
	VEC(struct meter_list) of_gpu;
	VEC(struct meter_list) of_host_cpus;
};

void meters_fini(struct meters *meters);

/* Takes a counter of power, energy or utilization. They may come in any order. */
void meters_add(struct meters *meters, const struct record *rec, enum quantity quantity);

/* Learns from the labels that name GPUs and their slices, and ignores any other record. */
void meters_observe(struct meters *meters, const struct record *rec);

/*
 * Finds the intervals, and leaves in ->all only the sources that measured some energy and are not
 * part of another. It notes the others on @sink. Every device must be known to ->hosts by now.
 */
void meters_settle(struct meters *meters, struct sink *sink);

/* Of the whole GPU, if @device is a slice of one. */
const struct meter_list *meters_of_device(struct meters *meters, uint32_t device);
const struct meter_list *meters_of_cpus(struct meters *meters, uint32_t host);
