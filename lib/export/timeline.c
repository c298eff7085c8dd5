#include "export/timeline.h"

#include "base/number.h"
#include "view/amount.h"
#include "view/event_words.h"

/* Viewers hold microseconds in doubles, which lose nanoseconds after about this long. */
#define MAX_EXACT_NS (INT64_C(1) << 51)

/* No process has it. */
#define SENSORS_PID INT64_MAX

/* Samples that have no place in time. */
struct left_out {
	uint64_t untimed, coarse;
	uint64_t unsampled_weight; /* of those that count for none */
};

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

static bool leave_out(struct timeline *timeline, const struct record *rec, series_id series)
{
	const struct sample *sample = &rec->sample;
	struct left_out *left = vec_at(&timeline->left_out, series);

	if (clocks_are_coarse(&timeline->clocks, rec->origin))
		left->coarse = number_add(left->coarse, sample->count);
	else if (is_time(sample->time_ns))
		return false;
	else if (sample->count)
		left->untimed = number_add(left->untimed, sample->count);
	else
		left->unsampled_weight = number_add(left->unsampled_weight, sample->weight);
	return true;
}

static void add_sample(struct timeline *timeline, const struct record *rec, series_id series)
{
	const struct catalog *cat = timeline->sink.cat;
	const struct sample *sample = &rec->sample;
	enum event_kind kind = catalog_event_kind(cat, sample->event);
	bool is_share = kind == EVENT_KIND_GPU_IDLE || kind == EVENT_KIND_ENERGY;

	if ((is_share && !timeline->with_shares) || leave_out(timeline, rec, series))
		return;

	struct interval times = clocks_interval(&timeline->clocks, rec);
	struct track_item item = {
		.start_ns = times.first_ns,
		.end_ns = times.last_ns,
		.track = thread_of(timeline, rec),
		.origin = rec->origin,
		.sample = { .stack = sample->stack,
			    .event = series,
			    .is_wait = kind == EVENT_KIND_WAIT,
			    .launch_ns = UNKNOWN,
			    .bytes = sample->bytes,
			    .weight = sample->weight },
	};

	if (event_is_sampled(cat, sample->event)) {
		if (catalog_event_is_time(cat, sample->event))
			item.end_ns += (int64_t)MIN(sample->weight, MAX_LENGTH_NS);
	} else if (kind == EVENT_KIND_GPU) {
		item.sample.launcher = item.track;
		item.sample.launch_ns = is_time(sample->launch_ns) ? sample->launch_ns : UNKNOWN;
		item.track = track_of(
			timeline, rec, sample->pid,
			(struct track_key){ sample->device, sample->stream, 0, TRACK_STREAM });
	} else if (kind != EVENT_KIND_WAIT) {
		item.track =
			track_of(timeline, rec, sample->pid,
				 (struct track_key){ sample->tid, sample->event, 0, TRACK_EVENT });
	}
	vec_push(&timeline->items, item);
}

static void add_range(struct timeline *timeline, const struct record *rec)
{
	const struct range *range = &rec->range;

	if (!is_time(range->start_ns))
		return;

	/* One that never ended shows as a mark at its start. */
	bool ended = is_time(range->end_ns) && range->end_ns >= range->start_ns;
	struct track_item item = {
		.start_ns = range->start_ns,
		.end_ns = ended ? range->end_ns : range->start_ns,
		.track = track_of(timeline, rec, range->pid,
				  (struct track_key){ .kind = TRACK_RANGES, .number = range->tid }),
		.origin = rec->origin,
		.range = range->name,
	};

	vec_push(&timeline->items, item);
}

static void add_counter(struct timeline *timeline, const struct record *rec)
{
	const struct counter *counter = &rec->counter;

	/* A counter with no time is a total, not a reading. */
	if (!is_time(counter->time_ns))
		return;

	struct track_item item = {
		.start_ns = counter->time_ns,
		.end_ns = counter->time_ns,
		.track = track_of(timeline, rec, SENSORS_PID,
				  (struct track_key){ .kind = TRACK_SENSORS }),
		.origin = rec->origin,
		.counter = { counter->source, counter->quantity, counter->unit, counter->value },
	};

	vec_push(&timeline->items, item);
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
		add_counter(timeline, rec);
}

struct timeline *timeline_new(struct profile *profile)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));

	timeline->sink = (struct sink){ .cat = profile->sink.cat, .put = timeline_put };
	timeline->hosts.cat = profile->sink.cat;
	timeline->profile = profile;
	timeline->clocks = (struct clocks){ .profile = profile, .hosts = &timeline->hosts };
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	hosts_fini(&timeline->hosts);
	vec_fini(&timeline->tracks);
	vec_fini(&timeline->items);
	intern_fini(&timeline->track_keys);
	vec_fini(&timeline->left_out);
	clocks_fini(&timeline->clocks);
	free(timeline);
}

static bool holds_samples(const struct timeline *timeline, const struct track_item *item)
{
	enum track_kind kind = timeline->tracks.items[item->track].key.kind;

	return kind != TRACK_RANGES && kind != TRACK_SENSORS;
}

static void report_left_out(struct timeline *timeline, event_id event)
{
	struct sink *sink = &timeline->sink;
	struct left_out sum = { 0 };

	for (series_id series = 0; series < timeline->left_out.len; series++) {
		const struct left_out *left = &timeline->left_out.items[series];

		if (!(left->untimed || left->coarse || left->unsampled_weight) ||
		    profile_view(timeline->profile, series) != event)
			continue;
		sum.untimed = number_add(sum.untimed, left->untimed);
		sum.coarse = number_add(sum.coarse, left->coarse);
		sum.unsampled_weight = number_add(sum.unsampled_weight, left->unsampled_weight);
	}
	if (sum.untimed)
		sink_lose(sink, (int64_t)MIN(sum.untimed, INT64_MAX), "samples",
			  "they have no time, so a trace has no place for them");
	if (sum.coarse)
		sink_lose(sink, (int64_t)MIN(sum.coarse, INT64_MAX), "samples",
			  "--max-disk kept only their totals, so a trace has no place for them");
	if (sum.unsampled_weight)
		sink_note(
			sink, "%s of %s that no sample saw has no time, and is left out",
			amount_of(sum.unsampled_weight, catalog_event_unit(sink->cat, event)).text,
			catalog_event_name(sink->cat, event).ptr);
}

static void keep_shown_events(struct timeline *timeline)
{
	const struct profile *profile = timeline->profile;
	VEC(bool) shown = { 0 };
	size_t kept = 0;

	vec_for_each(&profile->events, event) {
		if (event_is_sampled(profile->sink.cat, *event) && event != profile->events.items) {
			sink_note(
				&timeline->sink,
				"%s is left out, as a thread shows one event; choose with --event",
				catalog_event_name(profile->sink.cat, *event).ptr);
			continue;
		}
		*vec_at(&shown, *event) = true;
		report_left_out(timeline, *event);
	}
	vec_for_each(&timeline->items, item) {
		if (holds_samples(timeline, item)) {
			/* Until now it has been the sample's series. */
			item->sample.event = profile_view(profile, item->sample.event);
			if (item->sample.event == NO_VIEW || !*vec_at(&shown, item->sample.event))
				continue;
		}
		timeline->items.items[kept++] = *item;
	}
	timeline->items.len = kept;
	vec_fini(&shown);
}

static void align_clocks(struct timeline *timeline)
{
	/* A segment with no offset may have come before its host's first that has one. */
	vec_for_each(&timeline->items, item)
		clocks_shift(&timeline->clocks, item->origin);
	vec_for_each(&timeline->items, item) {
		int64_t shift_ns = clocks_shift(&timeline->clocks, item->origin);

		item->start_ns += shift_ns;
		item->end_ns += shift_ns;
		if (holds_samples(timeline, item) && item->sample.launch_ns != UNKNOWN)
			item->sample.launch_ns += shift_ns;
	}
}

/* The stream's own times are kept where viewers can hold them. */
static void choose_zero(struct timeline *timeline)
{
	int64_t earliest_ns = INT64_MAX;

	vec_for_each(&timeline->items, item) {
		earliest_ns = MIN(earliest_ns, item->start_ns);
		if (holds_samples(timeline, item) && item->sample.launch_ns != UNKNOWN)
			earliest_ns = MIN(earliest_ns, item->sample.launch_ns);
	}
	if (timeline->items.len && (earliest_ns < 0 || earliest_ns > MAX_EXACT_NS))
		timeline->zero_ns = earliest_ns;
}

static int compare_items(const void *left, const void *right)
{
	const struct track_item *a = left, *b = right;

	if (a->track != b->track)
		return COMPARE(a->track, b->track);
	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->end_ns, a->end_ns);
}

void timeline_settle(struct timeline *timeline)
{
	keep_shown_events(timeline);
	align_clocks(timeline);
	choose_zero(timeline);
	vec_sort(&timeline->items, compare_items);
}
