/*
 * profile.h - samples added up by stack, and what was lost on the way: what every view is made of.
 *
 * Memory follows the distinct stacks, times the distinct values of whatever else is kept.
 */
#pragma once

#include "base/buf.h"
#include "base/cli.h"
#include "base/map.h"
#include "stream/event_choice.h"
#include "stream/sink.h"
#include "view/time_range.h"

/* "XXH64 PATH": the checksum that a source file had when it was recorded. See source.h. */
#define LABEL_SOURCE "source"

/* What tells one tally from another, beside its event. The rest of its key is 0 or UNKNOWN. */
enum profile_keep {
	KEEP_STACK = 1 << 0,
	KEEP_COMM = 1 << 1,
	KEEP_HOST = 1 << 2,
	KEEP_RANK = 1 << 3,
	KEEP_PID = 1 << 4,
	KEEP_TID = 1 << 5,
	KEEP_DEVICE = 1 << 6,
	KEEP_STREAM = 1 << 7,
	KEEP_SLOT = 1 << 8,
};

struct tally_key {
	int64_t pid, tid, device, stream;
	event_id event;
	stack_id stack;
	name_id comm, host, rank;
	/* Slots of time, by when they begin after the start. Only a wait begins in an earlier one.
	 */
	uint32_t slot_ms, first_slot_ms;
	uint32_t zero; /* no padding, as it is hashed whole */
};

#define NO_SLOT UINT32_MAX /* of samples with no time */

/* Both are UNKNOWN if nothing had a time. */
struct interval {
	int64_t first_ns, last_ns;
};

#define INTERVAL_NONE ((struct interval){ UNKNOWN, UNKNOWN })

static inline void interval_widen(struct interval *interval, struct interval by)
{
	if (interval->first_ns == UNKNOWN ||
	    (by.first_ns != UNKNOWN && by.first_ns < interval->first_ns))
		interval->first_ns = by.first_ns;
	interval->last_ns = MAX(interval->last_ns, by.last_ns);
}

static inline uint64_t interval_ns(struct interval interval)
{
	return (uint64_t)interval.last_ns - (uint64_t)interval.first_ns;
}

struct tally {
	const struct tally_key *key;
	uint64_t count, weight;
	double squares;
	struct interval times; /* in Unix time where the origin gives it */
};

struct event_total {
	uint64_t count, weight;
	double squares; /* the sum of each observation's weight squared */
};

/* What an origin says. */
struct place {
	name_id host, rank;
	int64_t realtime_offset_ns;
	bool has_unix_time;
	bool looked_up;
	struct segment_clock clock;
	uint64_t wall_ns, cpu_ns; /* as its labels give them */
};

struct profile {
	struct sink sink; /* takes any record */
	unsigned keep;
	struct time_range range; /* set it first: the sink leaves out the samples of other times */
	/* Optional: told of each sample that is added. */
	void (*observe)(void *observer, const struct record *sample, series_id series);
	void *observer;
	VEC(struct tally) tallies; /* as first seen */
	VEC(event_id) events;	   /* set by profile_settle(): the CPU's first, then the GPU's */
	VEC(struct lost) losses;   /* those that differ only in time and pid are added up */
	VEC(struct note) notes;	   /* each once */
	bool unix_times;	   /* every time in the tallies is Unix time */
	int64_t oldest_input_ns;   /* when a file of profile_load()'s was written, or INT64_MAX */
	VEC(name_id) checksums;	   /* the values of its LABEL_SOURCE labels */

	/* The rest is private. */
	struct intern keys, loss_keys, note_keys;
	struct intern label_keys;
	VEC(name_id) label_values;
	unsigned slot_bits;
	uint32_t horizon_ms;
	uint64_t untimed_samples; /* that the range left out */
	VEC(struct event_total) totals;
	VEC(struct place) places;
	struct event_choice choice;
	bool saw_gpu_work, has_weight, is_settled;
};

/* Borrows @cat. @keep is a set of enum profile_keep. */
struct profile *profile_new(struct catalog *cat, unsigned keep);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile)

/* For a view that keeps samples itself: in place of the sink, and then after profile_settle(). */
series_id profile_add_sample(struct profile *profile, const struct record *rec);
event_id profile_view(const struct profile *profile, series_id series);

/*
 * Joins the events into views and lists those that have weight, once the last record is in.
 * @names are the values of
 * --event; NULL or none means all.
 */
void profile_settle(struct profile *profile, struct cli_words *names);

/* The event of @tally. Until the profile is settled it is the samples' own, and not their view. */
event_id profile_tally_event(const struct profile *profile, const struct tally *tally);

/* Drops the tallies that @keeps refuses. It sees them all before any goes. */
void profile_filter(struct profile *profile, bool (*keeps)(const struct tally *, void *context),
		    void *context);

/*
 * Keeps the slots from @from_ms and before @to_ms of a settled profile, and that part of each wait.
 * Memory and energy stay whole. The slots are then joined into one.
 */
void profile_keep_slots(struct profile *profile, uint32_t from_ms, uint32_t to_ms);

/* Converts what a settled profile has of the quantity of @fine to that event's finer unit. */
void profile_adopt_unit(struct profile *profile, event_id fine);

/* Adds the samples, losses and notes of @part to @sum. Both are settled, and share a catalog. */
void profile_add(struct profile *sum, const struct profile *part);

struct event_total profile_total(const struct profile *profile, event_id event);

/* From the first sample to the last. */
struct interval profile_interval(const struct profile *profile);

/* When the recording began, in Unix time, whatever its range. Or UNKNOWN. */
int64_t profile_unix_start(const struct profile *profile);

/* The slot that follows @slot_ms. */
uint32_t profile_slot_after(const struct profile *profile, uint32_t slot_ms);

/* Borrowed until the next call. */
const struct place *profile_place(struct profile *profile, name_id origin);

/* The wall time of the longest recording, and the CPU time that the kernel charged to all. Or 0. */
uint64_t profile_wall_ns(const struct profile *profile);
uint64_t profile_charged_ns(const struct profile *profile);

/* The first event of @kind, or NO_VIEW. */
event_id profile_event_of_kind(const struct profile *profile, enum event_kind kind);

/* The last value of the label @name for the process of @key, or 0. Needs KEEP_HOST and KEEP_PID. */
name_id profile_label(const struct profile *profile, const struct tally_key *key, const char *name);

/* The container of the process of @key, or 0. It needs KEEP_HOST and KEEP_PID. */
name_id profile_container(const struct profile *profile, const struct tally_key *key);
