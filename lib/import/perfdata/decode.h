/* decode.h - one record of a perf.data file, taken apart. Slices point into its bytes. */
#pragma once

#include "base/cursor.h"
#include "import/perfdata/events.h"

/* The kernel's own mark for a pid, tid or cpu that it does not know. */
#define PERF_NO_ID UINT32_MAX

/* The time of a sample that is a total of the whole recording. It sorts after all others. */
#define PERF_NO_TIME ((uint64_t)INT64_MAX)

struct perf_sample {
	uint64_t ip, period;
	struct slice counters;	/* PERF_SAMPLE_READ: see perf_counter_next() */
	struct slice callchain; /* words, leaf first, with PERF_CONTEXT_ marks among them */
	struct slice raw;
	struct slice branches; /* three words each: from, to and flags */
	uint64_t user_abi;
	struct slice user_registers, user_stack;
	bool is_off_cpu; /* of `perf record --off-cpu`: the period is a wait, in nanoseconds */
};

struct perf_mmap {
	uint64_t start, len, file_off;
	uint64_t inode, generation;
	struct slice build_id, path;
	bool is_code;
};

struct perf_task {
	uint32_t parent_pid, parent_tid;
};

struct perf_ksymbol {
	uint64_t start, len;
	bool is_gone;
	struct slice name;
};

/* The user part of the call chains of the earlier samples that carry @cookie. */
struct perf_deferred {
	uint64_t cookie;
	struct slice callchain;
};

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct slice body;		/* all that follows the header */
	const struct perf_event *event; /* of a sample */
	uint64_t time_ns;		/* 0 if it has none */
	uint32_t pid, tid, cpu;
	union {
		struct perf_sample sample;
		struct perf_mmap mmap;
		struct slice comm;
		struct perf_task task; /* fork and exit */
		uint64_t lost;
		struct perf_ksymbol ksymbol;
		struct perf_deferred deferred;
		struct slice compressed;
		uint64_t payload_size; /* of what follows the record and is not part of it */
	};
};

enum perf_fit {
	FIT_EXACT, /* it is just what its type calls for */
	FIT_LOOSE, /* it has bytes to spare, or is of a type that is not known */
	FIT_NONE,
};

/* @bytes is a whole record, as long as its header says. */
enum perf_fit perf_record_decode(const struct perf_events *events, struct slice bytes,
				 struct perf_record *rec);

static inline bool perf_type_is_known(uint32_t type)
{
	return (type >= PERF_RECORD_MMAP && type <= TYPE_LAST_OF_KERNEL) ||
	       (type >= TYPE_FIRST_OF_PERF && type <= TYPE_LAST_OF_PERF);
}

static inline unsigned perf_record_mode(const struct perf_record *rec)
{
	return rec->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline struct slice perf_record_bytes(const struct perf_record *rec)
{
	return slice_between(rec->body.ptr - PERF_RECORD_HEADER_SIZE, slice_end(rec->body));
}

static inline bool perf_record_has_payload(const struct perf_record *rec)
{
	return rec->type == TYPE_AUXTRACE || rec->type == TYPE_TRACING_DATA;
}

struct perf_counter {
	uint64_t id, value;
};

/* Takes the next counter off a cursor over the @counters of a sample of @event. */
bool perf_counter_next(const struct perf_event *event, struct cursor *cur,
		       struct perf_counter *counter);
