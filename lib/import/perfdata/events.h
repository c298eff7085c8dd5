/* events.h - the events that a recording sampled. Each decides the layout of its records. */
#pragma once

#include "base/map.h"
#include "base/mem.h"
#include "import/perfdata/format.h"

#define PERF_MAX_EVENTS 65536

struct perf_event {
	struct perf_event_attr attr;
	uint32_t number; /* its place among the events */
	char *name;	 /* as recorded, or else made from @attr as perf would */
	bool is_name_recorded;
};

/* Zeroed is empty. An event lives until perf_events_fini(). */
struct perf_events {
	VEC(struct perf_event *) list;
	struct map number_by_id;
};

void perf_events_fini(struct perf_events *events);

/* @attr is a perf_event_attr of any age, and @ids the words that its records are marked with. */
bool perf_events_add(struct perf_events *events, struct slice attr, struct slice ids);

/* The event that has @id, or NULL. */
struct perf_event *perf_events_find(const struct perf_events *events, uint64_t id);

/* The event of the sample with this @body, or NULL. */
const struct perf_event *perf_events_of_sample(const struct perf_events *events, struct slice body);

/* The event whose layout the end of any other record of the kernel's has. NULL if there is none. */
const struct perf_event *perf_events_of_trailer(const struct perf_events *events,
						struct slice body);

void perf_event_set_name(struct perf_event *event, struct slice name);

/* Whether @event is that of `perf record --off-cpu`, or is like it and has lost its name. */
static inline bool perf_event_may_be_off_cpu(const struct perf_event *event)
{
	return event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
	       event->attr.type == PERF_TYPE_SOFTWARE &&
	       (!event->is_name_recorded ||
		slice_starts_with(slice_of(event->name), SLICE(OFF_CPU_EVENT)));
}
