/* meters.h - every source of a stream's power readings, and which of them measures a sample. */
#pragma once

#include "join/energy/meter.h"
#include "stream/hosts.h"

struct meter_list {
	VEC(struct meter *) meters;
};

/* Set hosts.cat and zero the rest. */
struct meters {
	struct hosts hosts;
	VEC(struct meter) all; /* in the order first seen */
	struct map by_source;  /* host and source -> the index, plus 1 */

	/* After meters_settle(). */
	uint32_t *gpu_of_device;
	VEC(struct meter_list) of_gpu;
	VEC(struct meter_list) of_host_cpus;
};

void meters_fini(struct meters *meters);

/* Takes a counter with a QUANTITY_POWER or QUANTITY_ENERGY. */
void meters_add(struct meters *meters, const struct record *rec, enum quantity quantity);

/*
 * Finds the intervals, and leaves in ->all only the sources that measured some energy and are not
 * part of another. It notes the others on @sink. Every device must be known to ->hosts by now.
 */
void meters_settle(struct meters *meters, struct sink *sink);

const struct meter_list *meters_of_device(struct meters *meters, uint32_t device);
const struct meter_list *meters_of_cpus(struct meters *meters, uint32_t host);
