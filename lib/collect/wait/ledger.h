/*
 * ledger.h - turns one thread's waits into samples whose weights add up to its time off the CPU.
 *
 * The length of every wait is known, but its stack only if a snapshot fell within it. Snapshots
 * come at random gaps, so a wait longer than the gap is always seen and weighs its own length. A
 * shorter one is seen with a chance of its length over the gap, and so stands for a whole gap of
 * such waits, as a CPU sample stands for its period.
 *
 * To keep that estimate honest it is stratified. Waits are grouped by their length, to a power of
 * two, and a group's unseen time is shared only among the seen waits of about that length, up to a
 * few times what each stands for. What is left goes under [unsampled]. So a long wait never takes
 * the time of the short ones around it, and the total is exact.
 */
#pragma once

#include "stream/sink.h"

#define LEDGER_STRATA 16

/* Where the samples go. */
struct ledger_output {
	struct sink *sink;
	name_id origin;
	event_id event;
	stack_id unsampled[2]; /* for blocked time and for preempted time */
	bool knows_lengths;    /* without them there is one stratum */
};

struct wait {
	int64_t end_ns;
	uint64_t length_ns;
	bool is_preempted;

	/* Of one that was seen. */
	stack_id stack;
	uint64_t gap_ns; /* from the round of snapshots before the one that saw it */

	/* Its last part, in which it had been woken and waited for a CPU. */
	uint64_t queued_ns;
	stack_id queued_stack;
};

/* Set the first three, and zero the rest. */
struct ledger {
	int64_t pid, tid;
	name_id comm;
	VEC(struct short_wait) seen;
	uint64_t unseen_ns[2][LEDGER_STRATA];
	int64_t first_ns, last_ns; /* of the waits since it was settled; 0 if there are none */
};

void ledger_fini(struct ledger *ledger);

void ledger_add(struct ledger *ledger, const struct ledger_output *out, const struct wait *wait);

/* Emits a wait whose whole weight is known, or a piece of it. */
void ledger_emit(const struct ledger *ledger, const struct ledger_output *out, stack_id stack,
		 int64_t end_ns, uint64_t weight_ns);

/* Emits what it holds, but for unseen time of under @kept_ns in a stratum, which may be claimed
 * yet. */
void ledger_settle(struct ledger *ledger, const struct ledger_output *out, uint64_t kept_ns);
