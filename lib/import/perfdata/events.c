#include "import/perfdata/events.h"

#include <inttypes.h>

#include "base/buf.h"

/* Each list is in the order of its enum in <linux/perf_event.h>. */
static const char *const hardware[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static const char *const caches[] = {
	"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node",
};

static const char *const cache_operations[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

static void add_base_name(struct buf *name, uint32_t type, uint64_t config)
{
	uint32_t generic = (uint32_t)config; /* the upper half chooses among hybrid cores */
	uint32_t cache = generic & 0xff, operation = generic >> 8 & 0xff, is_miss = generic >> 16;

	if (type == PERF_TYPE_HARDWARE && generic < ARRAY_LEN(hardware))
		buf_printf(name, "%s", hardware[generic]);
	else if (type == PERF_TYPE_SOFTWARE && config < ARRAY_LEN(software))
		buf_printf(name, "%s", software[config]);
	else if (type == PERF_TYPE_HW_CACHE && cache < ARRAY_LEN(caches) &&
		 operation < ARRAY_LEN(cache_operations) && is_miss <= 1)
		buf_printf(name, "%s-%s", caches[cache], cache_operations[operation][is_miss]);
	else if (type == PERF_TYPE_TRACEPOINT)
		buf_printf(name, "tracepoint-%" PRIu64, config);
	else if (type == PERF_TYPE_RAW)
		buf_printf(name, "r%" PRIx64, config);
	else
		buf_printf(name, "pmu%" PRIu32 "/config=0x%" PRIx64 "/", type, config);
}

/* For an event whose recorded name is lost, as when perf was killed. The caller frees it. */
static char *event_name_from_attr(const struct perf_event_attr *attr)
{
	SCOPED(buf) name = { 0 };
	bool is_one_side = attr->exclude_kernel != attr->exclude_user;

	add_base_name(&name, attr->type, attr->config);
	if (is_one_side || attr->precise_ip)
		buf_add_byte(&name, ':');
	if (is_one_side)
		buf_add_byte(&name, attr->exclude_kernel ? 'u' : 'k');
	buf_add(&name, slice_head(SLICE("ppp"), attr->precise_ip));
	return xstrdup(buf_string(&name));
}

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
