#include "export/timeline.h"

#include "base/number.h"

/* Within these no sum of a time, offsets and a length overflows. They reach past the year 2040. */
#define MAX_TIME_NS (INT64_C(1) << 61)
#define MAX_LENGTH_NS (INT64_C(1) << 60)

/* Viewers hold microseconds in doubles, which lose nanoseconds after about this long. */
#define MAX_EXACT_NS (INT64_C(1) << 51)

/* No process has it. */
#define SENSORS_PID INT64_MAX

static bool is_time(int64_t ns)
{
	return ns > -MAX_TIME_NS && ns < MAX_TIME_NS;
}

static uint32_t track_of(struct timeline *timeline, const struct record *rec, int64_t pid,
			 struct track_key key)
{
	key.process = hosts_process(&timeline->hosts, rec->origin, pid);

	uint32_t number = intern_add(&timeline->track_keys, KEY_OF(key));

	if (number == timeline->tracks.len)
		vec_push(&timeline->tracks, (struct track){ .key = key, .origin = rec->origin });
	return number;
}

const struct track *timeline_find(const struct timeline *timeline, struct track_key key)
{
	uint32_t number = intern_find(&timeline->track_keys, KEY_OF(key));

	return number == INTERN_ABSENT ? NULL : &timeline->tracks.items[number];
}

static uint32_t thread_of(struct timeline *timeline, const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	uint32_t track =
		track_of(timeline, rec, sample->pid,
			 (struct track_key){ .kind = TRACK_THREAD, .number = sample->tid });

	if (sample->comm)
		timeline->tracks.items[track].comm = sample->comm;
	return track;
}

static void add_sample(struct timeline *timeline, const struct record *rec, series_id series)
{
	const struct catalog *cat = timeline->sink.cat;
	const struct sample *sample = &rec->sample;
	enum event_kind kind = catalog_event_kind(cat, sample->event);
	bool is_clock = catalog_event_is_time(cat, sample->event);

	/* Idle time and energy are shares of what is on the timeline already. */
	if (!event_is_sampled(cat, sample->event) && kind != EVENT_KIND_GPU)
		return;
	if (!is_time(sample->time_ns)) {
		uint64_t *untimed = vec_at(&timeline->untimed, series);

		*untimed = number_add(*untimed, sample->count);
		return;
	}

	struct span span = {
		.start_ns = sample->time_ns,
		.end_ns = sample->time_ns +
			  (is_clock ? (int64_t)MIN(sample->weight, MAX_LENGTH_NS) : 0),
		.track = thread_of(timeline, rec),
		.origin = rec->origin,
		.sample = { sample->stack, series, 0, UNKNOWN, sample->bytes },
	};

	if (kind == EVENT_KIND_GPU) {
		span.sample.launcher = span.track;
		span.sample.launch_ns = is_time(sample->launch_ns) ? sample->launch_ns : UNKNOWN;
		span.track = track_of(
			timeline, rec, sample->pid,
			(struct track_key){ sample->device, sample->stream, 0, TRACK_STREAM });
	}
	vec_push(&timeline->spans, span);
}

static void add_range(struct timeline *timeline, const struct record *rec)
{
	const struct range *range = &rec->range;

	if (!is_time(range->start_ns))
		return;

	/* One that never ended shows as a mark at its start. */
	bool ended = is_time(range->end_ns) && range->end_ns >= range->start_ns;
	struct span span = {
		.start_ns = range->start_ns,
		.end_ns = ended ? range->end_ns : range->start_ns,
		.track = track_of(timeline, rec, range->pid,
				  (struct track_key){ .kind = TRACK_RANGES, .number = range->tid }),
		.origin = rec->origin,
		.range = range->name,
	};

	vec_push(&timeline->spans, span);
}

static void add_reading(struct timeline *timeline, const struct record *rec)
{
	const struct counter *counter = &rec->counter;

	/* A counter with no time is a total, not a reading. */
	if (!is_time(counter->time_ns))
		return;

	struct span span = {
		.start_ns = counter->time_ns,
		.end_ns = counter->time_ns,
		.track = track_of(timeline, rec, SENSORS_PID,
				  (struct track_key){ .kind = TRACK_SENSORS }),
		.origin = rec->origin,
		.reading = { counter->source, counter->quantity, counter->unit, counter->value },
	};

	vec_push(&timeline->spans, span);
}

static void timeline_put(struct sink *sink, const struct record *rec)
{
	struct timeline *timeline = CONTAINER_OF(sink, struct timeline, sink);

	if (rec->kind == RECORD_SAMPLE) {
		add_sample(timeline, rec, profile_add_sample(timeline->profile, rec));
		return;
	}
	sink_put(&timeline->profile->sink, rec);
	if (rec->kind == RECORD_RANGE)
		add_range(timeline, rec);
	else if (rec->kind == RECORD_COUNTER)
		add_reading(timeline, rec);
}

struct timeline *timeline_new(struct profile *profile)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));

	timeline->sink = (struct sink){ .cat = profile->sink.cat, .put = timeline_put };
	timeline->hosts.cat = profile->sink.cat;
	timeline->profile = profile;
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	hosts_fini(&timeline->hosts);
	vec_fini(&timeline->tracks);
	vec_fini(&timeline->spans);
	intern_fini(&timeline->track_keys);
	vec_fini(&timeline->untimed);
	free(timeline);
}

static bool holds_samples(const struct timeline *timeline, const struct span *span)
{
	enum track_kind kind = timeline->tracks.items[span->track].key.kind;

	return kind == TRACK_THREAD || kind == TRACK_STREAM;
}

static void keep_shown_events(struct timeline *timeline)
{
	const struct profile *profile = timeline->profile;
	VEC(bool) shown = { 0 };
	size_t kept = 0;

	vec_for_each(&profile->events, event) {
		uint64_t untimed = 0;

		for (series_id series = 0; series < timeline->untimed.len; series++)
			if (timeline->untimed.items[series] &&
			    profile_view(profile, series) == *event)
				untimed = number_add(untimed, timeline->untimed.items[series]);
		if (event_is_sampled(profile->sink.cat, *event) && event != profile->events.items) {
			sink_note(
				&timeline->sink,
				"%s is left out, as a thread shows one event; choose with --event",
				catalog_event_name(profile->sink.cat, *event).ptr);
			continue;
		}
		*vec_at(&shown, *event) = true;
		if (untimed)
			sink_lose(&timeline->sink, (int64_t)MIN(untimed, INT64_MAX), "samples",
				  "they have no time, so a trace has no place for them");
	}
	vec_for_each(&timeline->spans, span) {
		if (holds_samples(timeline, span)) {
			/* Until now it has been the sample's series. */
			span->sample.event = profile_view(profile, span->sample.event);
			if (span->sample.event == NO_VIEW || !*vec_at(&shown, span->sample.event))
				continue;
		}
		timeline->spans.items[kept++] = *span;
	}
	timeline->spans.len = kept;
	vec_fini(&shown);
}

/*
 * Hosts are lined up by their offsets from Unix time. Each collector on a host measured that
 * offset anew, a little differently, though they share a clock: so the host's first stands for
 * all that are near it.
 */
static void align_clocks(struct timeline *timeline)
{
	SCOPED(map) host_offsets = { 0 };
	int64_t first_offset_ns = UNKNOWN;

	vec_for_each(&timeline->spans, span) {
		const struct place *place = profile_place(timeline->profile, span->origin);
		uint32_t host = hosts_host(&timeline->hosts, span->origin);

		if (!place->has_unix_time || !is_time(place->realtime_offset_ns) ||
		    map_get(&host_offsets, host))
			continue;
		*map_put(&host_offsets, host) = (uint64_t)place->realtime_offset_ns;
		if (first_offset_ns == UNKNOWN)
			first_offset_ns = place->realtime_offset_ns;
	}
	vec_for_each(&timeline->spans, span) {
		const struct place *place = profile_place(timeline->profile, span->origin);
		const uint64_t *known =
			map_get(&host_offsets, hosts_host(&timeline->hosts, span->origin));
		int64_t offset_ns = known ? (int64_t)*known : first_offset_ns;

		if (known && place->has_unix_time && is_time(place->realtime_offset_ns) &&
		    llabs(place->realtime_offset_ns - offset_ns) > NS_PER_SECOND)
			offset_ns = place->realtime_offset_ns;
		span->start_ns += offset_ns - first_offset_ns;
		span->end_ns += offset_ns - first_offset_ns;
		if (holds_samples(timeline, span) && span->sample.launch_ns != UNKNOWN)
			span->sample.launch_ns += offset_ns - first_offset_ns;
	}
}

/* The stream's own times are kept where viewers can hold them. */
static void choose_zero(struct timeline *timeline)
{
	int64_t earliest_ns = INT64_MAX;

	vec_for_each(&timeline->spans, span) {
		earliest_ns = MIN(earliest_ns, span->start_ns);
		if (holds_samples(timeline, span) && span->sample.launch_ns != UNKNOWN)
			earliest_ns = MIN(earliest_ns, span->sample.launch_ns);
	}
	if (timeline->spans.len && (earliest_ns < 0 || earliest_ns > MAX_EXACT_NS))
		timeline->zero_ns = earliest_ns;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->track != b->track)
		return COMPARE(a->track, b->track);
	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->end_ns, a->end_ns);
}

void timeline_settle(struct timeline *timeline)
{
	keep_shown_events(timeline);
	align_clocks(timeline);
	choose_zero(timeline);
	vec_sort(&timeline->spans, compare_spans);
}
