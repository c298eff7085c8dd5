/* spans.h - turns "this thread had this stack from then until then" into samples. */
#pragma once

#include "import/stacks/source.h"
#include "import/stacks/thread_log.h"

/* Each span began with a sighting, so it gives at least one sample. */
enum span_kind {
	SPAN_STAY,	  /* one for each period that it lasted, or that its thread ran in it */
	SPAN_MOMENT,	  /* one, which weighs the CPU time that its thread used in it */
	SPAN_PASSED_OVER, /* one, which weighs nothing */
};

struct span {
	int64_t start_ns, end_ns;
	int64_t pid, tid;
	uint64_t pthread;
	stack_id stack;
	name_id comm;
	bool may_be_asleep; /* the profiler does not leave such a thread out */
	const struct logged_thread *thread;
	stack_id if_failed; /* what a look in it that failed is taken to have seen */
	enum view view;
	enum span_kind kind;
};

struct span_list {
	struct span *items;
	size_t len;
	size_t cap;
};

/* One that has no length yet. */
static inline struct span span_of_sample(const struct sample *sample, uint64_t pthread,
					 int64_t time_ns)
{
	return (struct span){ .start_ns = time_ns,
			      .end_ns = time_ns,
			      .pid = sample->pid,
			      .tid = sample->tid,
			      .pthread = pthread,
			      .stack = sample->stack,
			      .comm = sample->comm };
}

/* The times are on the clock of @origin. It uses @spans as scratch. */
void spans_put(struct span_list *spans, const struct source *source, name_id origin,
	       struct sink *sink);
