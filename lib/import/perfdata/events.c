#include "import/perfdata/events.h"

#include "import/perfdata/event_name.h"

void perf_events_fini(struct perf_events *events)
{
	vec_for_each(&events->list, event) {
		free((*event)->name);
		free(*event);
	}
	vec_fini(&events->list);
	map_fini(&events->number_by_id);
}

bool perf_events_add(struct perf_events *events, struct slice attr, struct slice ids)
{
	if (attr.len < PERF_ATTR_SIZE_VER0 || events->list.len == PERF_MAX_EVENTS)
		return false;

	struct perf_event *event = xcalloc(1, sizeof(*event));

	memcpy(&event->attr, attr.ptr, MIN(attr.len, sizeof(event->attr)));
	event->number = (uint32_t)events->list.len;
	event->name = event_name_from_attr(&event->attr);
	vec_push(&events->list, event);
	for (size_t i = 0; i < word_count(ids); i++)
		*map_put(&events->number_by_id, word_at(ids, i)) = event->number;
	return true;
}

struct perf_event *perf_events_find(const struct perf_events *events, uint64_t id)
{
	const uint64_t *number = map_get(&events->number_by_id, id);

	return number ? events->list.items[*number] : NULL;
}

static size_t count_fields(uint64_t sample_type, uint64_t fields)
{
	return (size_t)__builtin_popcountll(sample_type & fields);
}

/* perf makes sure that all events have their id in the same place, so the first one tells where. */
const struct perf_event *perf_events_of_sample(const struct perf_events *events, struct slice body)
{
	if (events->list.len <= 1)
		return events->list.len ? events->list.items[0] : NULL;

	const struct perf_event *first = events->list.items[0];
	uint64_t type = first->attr.sample_type;
	size_t at = 0;

	if (!(type & PERF_SAMPLE_IDENTIFIER)) {
		if (!(type & PERF_SAMPLE_ID))
			return first;
		at = count_fields(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						PERF_SAMPLE_ADDR);
	}
	return at < word_count(body) ? perf_events_find(events, word_at(body, at)) : NULL;
}

const struct perf_event *perf_events_of_trailer(const struct perf_events *events, struct slice body)
{
	if (!events->list.len)
		return NULL;

	const struct perf_event *event = events->list.items[0];
	uint64_t type = event->attr.sample_type;
	size_t words = word_count(body);

	/* Layouts differ only with an identifier. What perf synthesizes has 0 there. */
	if (event->attr.sample_id_all && (type & PERF_SAMPLE_IDENTIFIER) && words) {
		const struct perf_event *named = perf_events_find(events, word_at(body, words - 1));

		if (named)
			event = named;
	}
	return event->attr.sample_id_all ? event : NULL;
}

void perf_event_set_name(struct perf_event *event, struct slice name)
{
	if (!name.len)
		return;
	free(event->name);
	event->name = xasprintf("%.*s", SLICE_ARGS(name));
	event->is_name_recorded = true;
}
