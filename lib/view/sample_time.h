/*
 * sample_time.h - when a sample happened, on one clock for all of a profile's hosts.
 *
 * Hosts are lined up by their offsets from Unix time, on the clock of the first that has one. Each
 * collector on a host measured that offset anew, a little differently, though they share a clock:
 * so the host's first offset stands for all that are near it, and for those that are missing.
 */
#pragma once

#include "stream/hosts.h"
#include "view/profile.h"

/* Within these no sum of a time, offsets and a length overflows. They reach past the year 2040. */
#define MAX_CLOCK_NS (INT64_C(1) << 61)
#define MAX_LENGTH_NS (UINT64_C(1) << 56)

static inline bool is_time(int64_t ns)
{
	return ns > -MAX_CLOCK_NS && ns < MAX_CLOCK_NS;
}

/* Zeroed but for @profile and @hosts, which it borrows, is empty. */
struct clocks {
	struct profile *profile;
	struct hosts *hosts;

	/* The rest is private. */
	bool has_unix_time;
	int64_t unix_offset_ns; /* of the common clock */
	struct map host_offsets;
	VEC(struct grain) grains; /* by origin */
};

void clocks_fini(struct clocks *clocks);

/* What to add to the times of @origin. It can be better once all origins have been asked for. */
int64_t clocks_shift(struct clocks *clocks, name_id origin);

/* Whether the samples of @origin are totals over a minute or so, as --max-disk leaves them. */
bool clocks_are_coarse(struct clocks *clocks, name_id origin);

/*
 * The time that the sample @rec covers, on its own clock. That is one instant unless it is a
 * measured stretch of time, such as a wait or a kernel, or a coarse total. Its time must be
 * is_time().
 */
struct interval clocks_interval(struct clocks *clocks, const struct record *rec);
