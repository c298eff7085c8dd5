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
};

struct tally_key {
	int64_t pid, tid, device, stream;
	event_id event;
	stack_id stack;
	name_id comm, host, rank;
	uint32_t zero; /* no padding, as it is hashed whole */
};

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
};

struct profile {
	struct sink sink; /* takes any record */
	unsigned keep;
	VEC(struct tally) tallies; /* as first seen */
	VEC(event_id) events;	   /* set by profile_settle(): the CPU's first, then the GPU's */
	VEC(struct lost) losses;   /* those that differ only in time and pid are added up */
	VEC(struct note) notes;	   /* each once */
	bool unix_times;	   /* every time in the tallies is Unix time */

	/* The rest is private. */
	struct intern keys, loss_keys, note_keys;
	struct map containers;
	VEC(struct event_total) totals;
	VEC(struct place) places;
	struct event_choice choice;
	bool saw_gpu_work, has_weight;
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

/* Reads streams or folded stacks, or stdin if there are no @files, and prints their losses. */
bool profile_read(struct sink *sink, struct cli_operands files, struct error *err);

/* profile_read() and profile_settle(). It says why on stderr if that leaves nothing to show. */
bool profile_load(struct profile *profile, struct cli_operands files, struct cli_words *names,
		  struct error *err);

/* Why a settled profile has no events. */
const char *profile_why_empty(const struct profile *profile);

struct event_total profile_total(const struct profile *profile, event_id event);

/* From the first sample to the last. */
struct interval profile_interval(const struct profile *profile);

/* Borrowed until the next call. */
const struct place *profile_place(struct profile *profile, name_id origin);

/* The container of the process of @key, or 0. It needs KEEP_HOST and KEEP_PID. */
name_id profile_container(const struct profile *profile, const struct tally_key *key);

/* Whether its samples are statistical, as perf's are, so that its shares have sampling error. */
bool event_is_sampled(const struct catalog *cat, event_id event);

/* "CPU", "GPU", "GPU idle" or "Energy"; any other event goes by its name. */
struct slice profile_event_title(const struct profile *profile, event_id event);

/* What its samples' counts count: "sample" or "call". NULL if they say nothing of their own. */
const char *profile_count_noun(const struct profile *profile, event_id event);

/* Appends its title and total: "CPU: 1.20 s in 1,200 samples". */
void profile_describe_event(const struct profile *profile, event_id event, struct buf *to);
