/* spans.h - turns "this thread had this stack from then until then" into samples. */
#pragma once

#include "runtime/source.h"

struct span {
	int64_t start_ns, end_ns; /* from the start of the trace */
	int64_t pid, tid;
	uint64_t pthread;
	stack_id stack;
	name_id comm;
};

struct span_list {
	struct span *items;
	size_t len;
	size_t cap;
};

/*
 * Each span began with a sighting, so it gives at least one sample. It gives more for as long as
 * it lasted, or with a thread log for as long as its thread ran in it. The trace started at
 * @zero_ns on the clock of @origin.
 */
void spans_put(const struct span_list *spans, int64_t zero_ns, const struct source *source,
	       name_id origin, struct sink *sink);
