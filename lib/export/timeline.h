/*
 * timeline.h - the records that have a time, sorted onto tracks and set on one clock.
 *
 * It holds them all, so its memory follows the input's length.
 */
#pragma once

#include "view/sample_time.h"

enum track_kind {
	TRACK_THREAD,  /* CPU samples, waits, and the launches of GPU work */
	TRACK_RANGES,  /* a thread's NVTX ranges */
	TRACK_STREAM,  /* GPU work */
	TRACK_EVENT,   /* a thread's samples of any other event */
	TRACK_SENSORS, /* a host's counters */
};

/* It has no padding, as it is hashed whole. */
struct track_key {
	int64_t number;	  /* the thread, or the device */
	int64_t stream;	  /* or the event */
	uint32_t process; /* see stream/hosts.h */
	enum track_kind kind;
};

struct track {
	struct track_key key;
	name_id comm, origin;
};

struct track_item {
	int64_t start_ns, end_ns; /* a CPU sample that is not of a clock has no length */
	uint32_t track;
	name_id origin;
	union {
		struct {
			stack_id stack;
			event_id event;
			uint32_t launcher; /* a thread's track */
			bool is_wait;
			int64_t launch_ns, bytes;
			uint64_t weight;
		} sample;
		name_id range;
		struct {
			name_id source, quantity, unit;
			double value;
		} counter;
	};
};

struct timeline {
	struct sink sink;
	struct profile *profile; /* is given every record, for its events and losses */
	bool with_shares; /* set it first: keep idle time and energy, which repeat other tracks */
	struct hosts hosts;
	struct clocks clocks;
	VEC(struct track) tracks;
	VEC(struct track_item) items;
	int64_t zero_ns; /* the time to count from */
	struct intern track_keys;
	VEC(struct left_out) left_out; /* by series */
};

/* Borrows @profile and shares its catalog. */
struct timeline *timeline_new(struct profile *profile);
void timeline_free(struct timeline *timeline);
DEFINE_AUTO(timeline)

/*
 * Once the profile is settled: keeps one sampled event and all the others, reports samples that
 * have no exact time as lost, and sorts the items by track and start, the longer first.
 */
void timeline_settle(struct timeline *timeline);

/* The track that @key names, or NULL. */
const struct track *timeline_find(const struct timeline *timeline, struct track_key key);
