/*
 * gaps.h - shares the time of one or more gaps in a GPU's work among the stacks that explain it.
 *
 * A wait is an interval, and takes exactly its part of a gap. A CPU sample is a point, so a gap
 * shorter than the sampling period mostly has none, and now and then one that weighs more than the
 * gap. Many such gaps settled together come out true.
 */
#pragma once

#include "stream/sink.h"

/* Who did something. It has no padding, as it is hashed whole. */
struct actor {
	int64_t pid, tid;
	stack_id stack;
	name_id comm;
};

/* In the order of their claim to the time. */
enum tier {
	TIER_LAUNCHERS, /* CPU samples of the threads that feed this GPU */
	TIER_OTHERS,	/* other CPU samples */
	TIER_LAUNCHES,	/* the launches that ended the gaps */
	TIER_COUNT,
};

struct claim {
	struct actor actor;
	int64_t time_ns;
	uint64_t count, weight_ns;
};

struct claims {
	VEC(struct claim) list;
	struct intern actors; /* numbered as their claims, where each has only one */
};

/* Zeroed is empty. */
struct gaps {
	struct claims waits;
	uint64_t waits_ns;

	uint64_t rest_ns; /* which the tiers share */
	struct claims tiers[TIER_COUNT];
};

struct gaps_output {
	struct sink *sink;
	event_id event;
	frame_id marker;
	VEC(stack_id) launch_stacks; /* by the stack of a gpu sample */
};

void gaps_output_init(struct gaps_output *output, struct sink *sink);
void gaps_output_fini(struct gaps_output *output);

void gaps_fini(struct gaps *gaps);

void gaps_add_sample(struct gaps *gaps, const struct actor *actor, int64_t time_ns,
		     uint64_t weight_ns, enum tier tier);

/* The part of a gap in which @actor was off the CPU. */
void gaps_add_wait(struct gaps *gaps, const struct actor *actor, int64_t start_ns,
		   uint64_t length_ns);

/* The rest of a gap. @ended_by is of the gpu sample that follows it. */
void gaps_add_rest(struct gaps *gaps, const struct actor *ended_by, int64_t start_ns,
		   uint64_t length_ns);

/* Emits gpu-idle samples that weigh all that time together, and empties @gaps. */
void gaps_settle(struct gaps *gaps, struct gaps_output *output, name_id origin, int64_t device);
