#include "collect/wait/ledger.h"

#include "base/share.h"

/* The first stratum is of waits under 2^13 ns, which end before a snapshot can. */
#define FIRST_STRATUM_BITS 13

/*
 * A stratum has fewer snapshots than it should by chance, and because the shortest waits often end
 * during theirs. So each may stand for several gaps: as many as there are snapshots to agree.
 */
#define LEAST_STRETCH 3
#define MOST_STRETCH 16

struct short_wait {
	struct wait wait;
	int stratum;
	uint64_t extra_ns, room_ns; /* its share of the unseen time, and the most that it may be */
};

void ledger_fini(struct ledger *ledger)
{
	vec_fini(&ledger->seen);
}

void ledger_emit(const struct ledger *ledger, const struct ledger_output *out, stack_id stack,
		 int64_t end_ns, uint64_t weight_ns)
{
	struct record rec = { .kind = RECORD_SAMPLE, .origin = out->origin, .sample = SAMPLE_INIT };

	rec.sample.time_ns = end_ns;
	rec.sample.pid = ledger->pid;
	rec.sample.tid = ledger->tid;
	rec.sample.event = out->event;
	rec.sample.weight = weight_ns;
	rec.sample.stack = stack;
	rec.sample.comm = ledger->comm;
	if (weight_ns)
		sink_put(out->sink, &rec);
}

static void emit_seen(const struct ledger *ledger, const struct ledger_output *out,
		      const struct wait *wait, uint64_t extra_ns)
{
	struct share share = { wait->length_ns + extra_ns, wait->length_ns };
	uint64_t blocked_ns = share_take(&share, wait->length_ns - wait->queued_ns);

	ledger_emit(ledger, out, wait->stack, wait->end_ns - (int64_t)wait->queued_ns, blocked_ns);
	ledger_emit(ledger, out, wait->queued_stack, wait->end_ns, share.amount);
}

static int stratum_of(const struct ledger_output *out, uint64_t length_ns)
{
	uint64_t units = length_ns >> FIRST_STRATUM_BITS;

	return units && out->knows_lengths ? MIN(64 - __builtin_clzll(units), LEDGER_STRATA - 1)
					   : 0;
}

void ledger_add(struct ledger *ledger, const struct ledger_output *out, const struct wait *wait)
{
	int stratum = stratum_of(out, wait->length_ns);

	if (wait->stack && wait->length_ns >= wait->gap_ns) {
		emit_seen(ledger, out, wait, 0);
		return;
	}
	if (wait->stack)
		vec_push(&ledger->seen, (struct short_wait){ .wait = *wait, stratum });
	else
		ledger->unseen_ns[wait->is_preempted][stratum] += wait->length_ns;
	ledger->first_ns = ledger->first_ns ?: wait->end_ns;
	ledger->last_ns = wait->end_ns;
}

static void make_room(struct ledger *ledger)
{
	uint64_t counts[2][LEDGER_STRATA] = { 0 };

	vec_for_each(&ledger->seen, seen)
		counts[seen->wait.is_preempted][seen->stratum]++;
	vec_for_each(&ledger->seen, seen) {
		uint64_t count = counts[seen->wait.is_preempted][seen->stratum];

		seen->room_ns = MAX(LEAST_STRETCH, MIN(count, MOST_STRETCH)) *
				(seen->wait.gap_ns - seen->wait.length_ns);
	}
}

static uint64_t room_in(const struct short_wait *seen, bool is_preempted, int stratum)
{
	bool belongs = seen->wait.is_preempted == is_preempted && seen->stratum == stratum;

	return belongs ? seen->room_ns - seen->extra_ns : 0;
}

static void share_out(struct ledger *ledger, uint64_t *unseen_ns, bool is_preempted, int stratum)
{
	uint64_t room_ns = 0;

	if (!*unseen_ns)
		return;
	vec_for_each(&ledger->seen, seen)
		room_ns += room_in(seen, is_preempted, stratum);

	struct share share = { MIN(*unseen_ns, room_ns), room_ns };

	*unseen_ns -= share.amount;
	vec_for_each(&ledger->seen, seen)
		seen->extra_ns += share_take(&share, room_in(seen, is_preempted, stratum));
}

void ledger_settle(struct ledger *ledger, const struct ledger_output *out, uint64_t kept_ns)
{
	/* A snapshot on the thread's own CPU can lengthen its wait into the next stratum. */
	static const int neighbours[] = { 0, 1, -1 };

	make_room(ledger);
	for (int preempted = 0; preempted <= 1; preempted++) {
		uint64_t *unseen_ns = ledger->unseen_ns[preempted], left_ns = 0;

		for (size_t i = 0; i < ARRAY_LEN(neighbours); i++)
			for (int stratum = 0; stratum < LEDGER_STRATA; stratum++)
				share_out(ledger, &unseen_ns[stratum], preempted,
					  stratum + neighbours[i]);
		for (int stratum = 0; stratum < LEDGER_STRATA; stratum++) {
			if (unseen_ns[stratum] >= kept_ns) {
				left_ns += unseen_ns[stratum];
				unseen_ns[stratum] = 0;
			}
		}
		ledger_emit(ledger, out, out->unsampled[preempted], ledger->last_ns, left_ns);
	}
	vec_for_each(&ledger->seen, seen)
		emit_seen(ledger, out, &seen->wait, seen->extra_ns);
	ledger->seen.len = 0;
	ledger->first_ns = 0;
}
