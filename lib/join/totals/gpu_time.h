/*
 * gpu_time.h - keeps the GPUs' busy and idle time whole across the cuts of a recording.
 *
 * correlate finds both from the detail alone. So its counters must be scaled to all that is kept,
 * and it misses a gap unless it sees the work on both sides. The totals therefore remember since
 * when each GPU's time has not been accounted for, and the work that ends that gap adds it.
 */
#pragma once

#include "stream/sink.h"

/* Nanoseconds, of all GPUs. */
struct gpu_sums {
	double work, idle;
};

/* Set the first three, and zero the rest. */
struct gpu_time {
	struct catalog *cat;
	int64_t old_cut_ns, cut_ns; /* what is between these is being added to the totals */
	struct gpu_sums in_detail, in_result;
	VEC(struct gpu_gap) by_device;
	double gpus;
	bool saw_unseen_work;
};

void gpu_time_fini(struct gpu_time *time);

/* Whether @rec is a counter for gpu_time_scale(). */
bool gpu_time_is_counter(const struct catalog *cat, const struct record *rec);

/* These two are given each record of the totals, and then each of the detail. */
void gpu_time_take_stored(struct gpu_time *time, const struct record *rec);
void gpu_time_take_detail(struct gpu_time *time, const struct record *rec, bool is_kept);

/* Puts a sample for each gap that correlate missed. It comes before the next two. */
void gpu_time_put_missed(struct gpu_time *time, struct sink *sink);

/* Puts the records that the next gpu_time_take_stored() needs. */
void gpu_time_put_open_gaps(const struct gpu_time *time, struct sink *sink);

/* Makes a counter of the detail one of all that is kept. Any other record is left alone. */
void gpu_time_scale(const struct gpu_time *time, struct record *rec);
