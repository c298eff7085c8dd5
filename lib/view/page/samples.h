/*
 * samples.h - a profile's samples as the page holds them: added up by stack, thread and time.
 *
 * The page can show any threads over any stretch of time, so it needs more than a profile's totals.
 * But it must not grow with the length of the run. So the samples of one event, stack and thread
 * are a row, a time_grid says when each row had its weight, and only so many threads are told
 * apart. What the timeline draws, how busy each thread was, needs no stacks, and so has a grid of
 * its own that can be much finer.
 */
#pragma once

#include "view/comparison.h"
#include "view/graph.h"
#include "view/page/time_grid.h"
#include "view/sample_time.h"
#include "view/startup.h"

/* Who a sample is of. For GPU work that is a thread and a stream. It is hashed whole. */
struct sampled_thread {
	int64_t pid, tid, device, stream;
	name_id host, rank, comm;
	uint32_t is_many; /* it stands for those that came after the limit, and lacks their ids */
};

struct row_key {
	series_id series;
	uint32_t path; /* its number in the graph */
	uint32_t thread;
	enum graph_side side;
};

struct sample_row {
	struct row_key key;
	event_id event;
	uint32_t activity;
	uint64_t count, weight;
	uint64_t untimed_count, untimed_weight; /* the part of those that is in no cell */

	/* These are known once it is settled. */
	event_id view;	/* may be NO_VIEW */
	bool is_parked; /* it is waiting that explains nothing: see waiting.h */
};

/* One event on one thread, whatever the stack. */
struct activity {
	series_id series;
	event_id event;
	uint32_t thread;
};

struct page_samples {
	struct view *view;
	struct graph graph;
	struct intern threads;	  /* of struct sampled_thread */
	struct intern activities; /* of struct activity */
	VEC(struct sample_row) rows;
	struct time_grid row_times, activity_times;
	struct startup startup; /* once settled; it counts from the first sample */

	/* The rest is private. */
	struct hosts hosts;
	struct clocks clocks;
	struct intern row_keys;
	struct map paths;
	VEC(name_id) origins;	   /* one for each thread */
	VEC(uint32_t) latest_rows; /* by stack: 1 more than the row that last had it */
};

/*
 * Borrows @view, and takes each sample that its profile is given from now on. That need keep no
 * stacks. If it keeps threads' names, they are the roots of the stacks.
 */
struct page_samples *page_samples_new(struct view *view);
void page_samples_free(struct page_samples *samples);
DEFINE_AUTO(page_samples)

/* Once the profile is settled. */
void page_samples_settle(struct page_samples *samples);

/* In place of samples: the totals of both sides, which have no times and no threads. */
void page_samples_add_comparison(struct page_samples *samples, const struct comparison *comparison);

static inline const struct sampled_thread *page_samples_thread(const struct page_samples *samples,
							       uint32_t number)
{
	return (const void *)intern_key(&samples->threads, number).ptr;
}

/* The command line of @thread's process, which may be empty. */
struct slice page_samples_command(const struct page_samples *samples, uint32_t thread);
