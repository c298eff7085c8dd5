/* process.h - one process's samples from perf and from its runtime profiler, while they merge. */
#pragma once

#include "stream/sink.h"

struct sample_list {
	struct sample *items;
	size_t len;
	size_t cap;
};

struct sample_totals {
	uint64_t count, weight;
};

struct merge_process {
	int64_t pid;
	name_id perf_origin, runtime_origin;
	struct sample_list perf;
	struct sample_list runtime; /* weighed in nanoseconds */
	struct sample_list errors;  /* stacks that only say that the profiler failed */
	bool perf_in_ns;
	bool rate_was_assumed;
	bool has_known_threads; /* only the sightings of brief threads can lack a tid */
	bool is_aligned;	/* both lists are timed, and on one clock */
};

void merge_process_fini(struct merge_process *process);

struct sample_totals sample_list_totals(const struct sample_list *list);

/* Whether it has samples, and each has a time. */
bool sample_list_is_timed(const struct sample_list *list);

/* Both orders are total, so that the result does not depend on qsort(). */
void sample_list_sort_by_time(struct sample_list *list);
void sample_list_sort_by_thread(struct sample_list *list); /* then by time */

/* In a list in order of time, the index of the first sample at or after @time_ns. */
size_t sample_list_seek(const struct sample_list *list, int64_t time_ns);

/* In a list in order of thread, the part that is of @tid. It is borrowed. */
struct sample_list sample_list_of_thread(const struct sample_list *list, int64_t tid);

static inline void sample_put(struct sink *sink, name_id origin, const struct sample *sample)
{
	sink_put(sink,
		 &(struct record){ .kind = RECORD_SAMPLE, .origin = origin, .sample = *sample });
}
