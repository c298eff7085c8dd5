/*
 * event_kind.h - what an event measures.
 *
 * A stage that must know whether a sample is CPU time, GPU work or something else asks for the
 * event's kind, and never looks at its name or unit. A stream states the kind. For input that does
 * not, such as perf.data or an older stream, event_kind_derive() is the one place that decides.
 *
 * perf has many names for one quantity: with modifiers ("cpu-clock:u"), with a PMU on a hybrid CPU
 * ("cpu_atom/cycles/P"), or as another clock ("task-clock"). event_quantity() is what they share.
 */
#pragma once

#include "base/slice.h"

/* Weights of different units are never added. */
#define UNIT_NS "ns"
#define UNIT_MICROJOULES "uJ"
#define UNIT_BYTES "bytes"
#define UNIT_COUNT "count" /* of whatever the event counts: cycles, faults, bare samples */
#define UNIT_MILLIONTHS "millionths" /* of a number with decimals whose unit is not known */
#define UNIT_BILLIONTHS "billionths"

/* The events that perfpipe itself makes. */
#define EVENT_CPU_CLOCK "cpu-clock" /* ns on a CPU */
#define EVENT_SAMPLES "samples"	    /* a count, where the input names no event */
#define EVENT_WEIGHT "weight"	    /* the numbers of folded stacks, where nobody said their unit */
#define EVENT_WAIT "wait"	    /* ns in which a thread was off the CPU */
#define EVENT_WALL "wall"	    /* only in views: CPU time and waiting together */
#define EVENT_GPU "gpu"		    /* ns of kernels, copies and memsets */
#define EVENT_GPU_IDLE "gpu-idle"   /* ns in which a GPU had nothing to run */
#define EVENT_GPU_WAIT "gpu-wait"   /* ns in which a thread was blocked on the GPU */
#define EVENT_GPU_MEMORY "gpu-memory" /* bytes alive at a device's peak */
#define EVENT_GPU_ALLOC "gpu-alloc"   /* bytes allocated */
#define EVENT_ENERGY "energy"	      /* uJ */

/* In the order that views show them. */
enum event_kind {
	EVENT_KIND_CPU, /* time on a CPU: in ns, cycles or bare samples */
	EVENT_KIND_GPU,
	EVENT_KIND_GPU_IDLE,
	EVENT_KIND_WAIT,
	EVENT_KIND_GPU_WAIT,
	EVENT_KIND_MEMORY,
	EVENT_KIND_ENERGY,
	EVENT_KIND_OTHER,
	EVENT_KIND_COUNT,
};

enum event_kind event_kind_derive(struct slice name, struct slice unit);

/* As the stream spells it. A word that this version does not know parses as "other". */
const char *event_kind_word(enum event_kind kind);
enum event_kind event_kind_parse(struct slice word);

/* One of perf's names, "cpu_core/cycles,period=9/u", in parts. Each borrows from it. */
struct event_name {
	struct slice pmu;	/* "cpu_core", or empty */
	struct slice event;	/* "cycles" */
	struct slice modifiers; /* "u" */
};

struct event_name event_name_split(struct slice name);

/* The name that all events of one quantity share. It borrows from @name, or is a literal. */
struct slice event_quantity(struct slice name);

/* Whether @name is one of perf's clocks, whose periods are nanoseconds. */
bool event_name_is_clock(struct slice name);
