/*
 * record.h - the stream's records in memory. docs/stream.md says what each field means.
 *
 * A record is a plain value whose ids belong to a catalog, so it can be copied and kept.
 */
#pragma once

#include "stream/catalog.h"

/* An int64_t field that the stream gives as "-". For an id, that is 0. */
#define UNKNOWN INT64_MIN

enum record_kind {
	RECORD_SAMPLE,
	RECORD_LAUNCH,
	RECORD_KERNEL,
	RECORD_MEMCPY,
	RECORD_MEMSET,
	RECORD_CAPTURE,
	RECORD_RANGE,
	RECORD_COUNTER,
	RECORD_LABEL,
	RECORD_LOST,
	RECORD_NOTE,
	RECORD_OTHER, /* a kind that this version does not know */
};

struct sample {
	int64_t time_ns, pid, tid, cpu;
	event_id event;
	uint64_t count, weight;
	stack_id stack;
	name_id comm;
	int64_t device, stream, launch_ns, bytes; /* of GPU work */
};

/* Start from this: zero is a real time, pid and device. */
#define SAMPLE_INIT                             \
	((struct sample){ .time_ns = UNKNOWN,   \
			  .pid = UNKNOWN,       \
			  .tid = UNKNOWN,       \
			  .cpu = UNKNOWN,       \
			  .count = 1,           \
			  .device = UNKNOWN,    \
			  .stream = UNKNOWN,    \
			  .launch_ns = UNKNOWN, \
			  .bytes = UNKNOWN })

struct launch {
	int64_t time_ns, pid, tid, correlation;
	name_id api;
	stack_id stack;
	name_id comm;
};

/* A kernel, memcpy or memset. */
struct gpu_work {
	int64_t start_ns, end_ns, pid, correlation, device, stream, graph, node;
	name_id grid, block; /* kernel: "X,Y,Z" */
	frame_id name;	     /* kernel */
	int64_t bytes;	     /* memcpy and memset */
	name_id direction;   /* memcpy: "HtoD" */
};

/* The stack that made a node of a CUDA graph. */
struct capture {
	int64_t pid, graph, node;
	stack_id stack;
};

struct range {
	int64_t start_ns, end_ns, pid, tid;
	name_id name;
};

struct counter {
	int64_t time_ns;
	name_id source, quantity;
	double value;
	name_id unit;
};

struct label {
	int64_t pid;
	name_id key, value;
};

struct lost {
	int64_t time_ns, pid;
	name_id source;
	int64_t count;
	name_id reason;
	name_id what; /* what @count counts: "samples", "kernels", "lines", "bytes" */
};

struct note {
	name_id source, text;
};

struct record {
	enum record_kind kind;
	name_id origin; /* the attributes of its segment's header: see origin.h */
	name_id rest;	/* trailing fields that this version does not know; all of RECORD_OTHER */
	union {
		struct sample sample;
		struct launch launch;
		struct gpu_work gpu;
		struct capture capture;
		struct range range;
		struct counter counter;
		struct label label;
		struct lost lost;
		struct note note;
	};
};

/* Whether @rec is a counter of @quantity with no time, which stands for a whole run. */
static inline bool record_is_total(const struct catalog *cat, const struct record *rec,
				   struct slice quantity)
{
	return rec->kind == RECORD_COUNTER && rec->counter.time_ns == UNKNOWN &&
	       slice_equal(catalog_name(cat, rec->counter.quantity), quantity);
}
