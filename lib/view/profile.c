#include "view/profile.h"

#include "base/number.h"
#include "recording/directory.h"
#include "recording/labels.h"
#include "stream/gpu_names.h"
#include "stream/origin.h"

/*
 * Slots of time grow with their distance from the start: each begins at a number of milliseconds
 * that has so many significant bits. When that makes too many tallies they get coarser, and all the
 * time past a horizon becomes one slot. So long a run has started up by then.
 */
#define MOST_SLOT_BITS 8
#define FEWEST_SLOT_BITS 4
#define SLOT_BITS_STEP 2
#define NEAREST_HORIZON_MS (UINT32_C(1) << 17)
#define SPARE_TALLIES 100000
#define TALLIES_PER_STACK 2

const struct place *profile_place(struct profile *profile, name_id origin)
{
	struct catalog *cat = profile->sink.cat;
	struct place *place = vec_at(&profile->places, origin);

	if (likely(place->looked_up))
		return place;

	place->clock = segment_clock_of(cat, origin);
	place->looked_up = true;
	place->host = origin_get(cat, origin, "host");
	place->rank = origin_get(cat, origin, "rank");
	place->has_unix_time = place->clock.unix_offset_ns != UNKNOWN;
	place->realtime_offset_ns = place->has_unix_time ? place->clock.unix_offset_ns : 0;
	return place;
}

static struct tally *tally_at(struct profile *profile, const struct tally_key *key)
{
	uint32_t number = intern_add(&profile->keys, KEY_OF(*key));

	if (number == profile->tallies.len)
		vec_push(
			&profile->tallies,
			(struct tally){ .key = (const void *)intern_key(&profile->keys, number).ptr,
					.times = INTERVAL_NONE });
	return &profile->tallies.items[number];
}

static void add_tally(struct profile *profile, const struct tally_key *key,
		      const struct tally *part)
{
	struct tally *tally = tally_at(profile, key);

	tally->count = number_add(tally->count, part->count);
	tally->weight = number_add(tally->weight, part->weight);
	tally->squares += part->squares;
	interval_widen(&tally->times, part->times);
}

/* Builds the tallies anew. @rekey changes the key of one, or returns false to drop it. */
static void regroup(struct profile *profile,
		    bool (*rekey)(const struct profile *profile, struct tally_key *key))
{
	struct profile old = *profile;

	profile->keys = (struct intern){ 0 };
	memset(&profile->tallies, 0, sizeof(profile->tallies));
	vec_for_each(&old.tallies, tally) {
		struct tally_key key = *tally->key;

		if (rekey(profile, &key))
			add_tally(profile, &key, tally);
	}
	intern_fini(&old.keys);
	vec_fini(&old.tallies);
}

static uint32_t slot_width_ms(const struct profile *profile, uint32_t ms)
{
	unsigned bits = ms ? 32 - (unsigned)__builtin_clz(ms) : 0;

	return bits > profile->slot_bits ? UINT32_C(1) << (bits - profile->slot_bits) : 1;
}

uint32_t profile_slot_after(const struct profile *profile, uint32_t slot_ms)
{
	return slot_ms + slot_width_ms(profile, slot_ms);
}

static bool round_slots(const struct profile *profile, struct tally_key *key)
{
	if (key->slot_ms == NO_SLOT)
		return true;
	key->slot_ms = MIN(key->slot_ms, profile->horizon_ms);
	key->first_slot_ms = MIN(key->first_slot_ms, profile->horizon_ms);
	key->slot_ms -= key->slot_ms % slot_width_ms(profile, key->slot_ms);
	key->first_slot_ms -= key->first_slot_ms % slot_width_ms(profile, key->first_slot_ms);
	return true;
}

/* What start-up allocated is still held, and a meter is too slow for slots. */
static bool is_of_whole_run(const struct catalog *cat, event_id event)
{
	enum event_kind kind = catalog_event_kind(cat, event);

	return kind == EVENT_KIND_MEMORY || kind == EVENT_KIND_ENERGY;
}

static void coarsen_slots(struct profile *profile, uint32_t now_ms)
{
	size_t stacks = intern_count(&profile->sink.cat->stacks);

	if (profile->slot_bits == FEWEST_SLOT_BITS ||
	    profile->tallies.len <= SPARE_TALLIES + TALLIES_PER_STACK * stacks)
		return;
	profile->slot_bits -= SLOT_BITS_STEP;
	profile->horizon_ms = MIN(profile->horizon_ms, MAX(now_ms, NEAREST_HORIZON_MS));
	regroup(profile, round_slots);
}

static void set_slots(struct profile *profile, struct tally_key *key, const struct sample *sample,
		      const struct place *place)
{
	const struct catalog *cat = profile->sink.cat;

	key->slot_ms = NO_SLOT;
	if (sample->time_ns == UNKNOWN || is_of_whole_run(cat, sample->event))
		return;

	int64_t ms =
		time_range_elapsed(&profile->range, sample->time_ns, place->clock.unix_offset_ns) /
		NS_PER_MS;
	uint64_t length_ms =
		is_one_wait(cat, sample, place->clock) ? sample->weight / NS_PER_MS : 0;

	key->slot_ms = (uint32_t)MIN(MAX(ms, 0), INT32_MAX);
	key->first_slot_ms = key->slot_ms - (uint32_t)MIN(length_ms, key->slot_ms);
	coarsen_slots(profile, key->slot_ms);
	round_slots(profile, key);
}

series_id profile_add_sample(struct profile *profile, const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	const struct place *place = profile_place(profile, rec->origin);
	series_id series = event_choice_add(&profile->choice, profile->sink.cat, rec);
	unsigned keep = profile->keep;
	struct tally_key key = {
		.event = series,
		.stack = keep & KEEP_STACK ? sample->stack : 0,
		.comm = keep & KEEP_COMM ? sample->comm : 0,
		.host = keep & KEEP_HOST ? place->host : 0,
		.rank = keep & KEEP_RANK ? place->rank : 0,
		.pid = keep & KEEP_PID ? sample->pid : UNKNOWN,
		.tid = keep & KEEP_TID ? sample->tid : UNKNOWN,
		.device = keep & KEEP_DEVICE ? sample->device : UNKNOWN,
		.stream = keep & KEEP_STREAM ? sample->stream : UNKNOWN,
	};

	if (keep & KEEP_SLOT)
		set_slots(profile, &key, sample, place);

	struct tally *tally = tally_at(profile, &key);
	double weight = (double)sample->weight;
	int64_t time_ns;

	profile->has_weight |= sample->weight > 0;
	tally->count = number_add(tally->count, sample->count);
	tally->weight = number_add(tally->weight, sample->weight);
	/* A count of 0 is weight that no sample saw, such as [unsampled]: it is no estimate. */
	if (sample->count)
		tally->squares += weight * weight / (double)sample->count;
	if (sample->time_ns != UNKNOWN &&
	    !__builtin_add_overflow(sample->time_ns, place->realtime_offset_ns, &time_ns)) {
		profile->unix_times &= place->has_unix_time;
		interval_widen(&tally->times, (struct interval){ time_ns, time_ns });
	}
	if (profile->observe)
		profile->observe(profile->observer, rec, series);
	return series;
}

static void add_loss(struct profile *profile, const struct lost *lost)
{
	name_id key[] = { lost->source, lost->reason, lost->what, lost->count == UNKNOWN };
	uint32_t number = intern_add(&profile->loss_keys, KEY_OF(key));

	if (number == profile->losses.len) {
		vec_push(&profile->losses, *lost);
	} else if (lost->count != UNKNOWN) {
		struct lost *sum = &profile->losses.items[number];

		if (__builtin_add_overflow(sum->count, lost->count, &sum->count))
			sum->count = INT64_MAX;
		if (sum->pid != lost->pid)
			sum->pid = UNKNOWN;
	}
}

static void add_note(struct profile *profile, const struct note *note)
{
	/* Several stages can make the same remark. */
	if (intern_add(&profile->note_keys, KEY_OF(note->text)) == profile->notes.len)
		vec_push(&profile->notes, *note);
}

static uint64_t seconds_in(const struct catalog *cat, name_id text)
{
	int64_t ns;

	return number_parse_seconds(catalog_name(cat, text), &ns) && ns > 0 ? (uint64_t)ns : 0;
}

static void add_label(struct profile *profile, const struct label *label, name_id origin)
{
	const struct catalog *cat = profile->sink.cat;
	struct slice name = catalog_name(cat, label->key);
	/* An unknown pid, which stands for every process, becomes 0. */
	const uint32_t key[] = { profile_place(profile, origin)->host, (uint32_t)label->pid,
				 label->key };

	*vec_at(&profile->label_values, intern_add(&profile->label_keys, KEY_OF(key))) =
		label->value;
	if (slice_equal(name, SLICE(LABEL_SOURCE)))
		vec_push(&profile->checksums, label->value);
	else if (label->pid == UNKNOWN && slice_equal(name, SLICE(LABEL_WALL_TIME)))
		profile->places.items[origin].wall_ns = seconds_in(cat, label->value);
	else if (label->pid == UNKNOWN && slice_equal(name, SLICE(LABEL_CPU_TIME)))
		profile->places.items[origin].cpu_ns = seconds_in(cat, label->value);
}

static void add_sample_in_range(struct profile *profile, const struct record *rec)
{
	struct record cut = *rec;

	profile->untimed_samples += rec->sample.time_ns == UNKNOWN;
	if (time_range_admits(&profile->range, profile->sink.cat, &cut,
			      profile_place(profile, rec->origin)->clock))
		profile_add_sample(profile, &cut);
}

static void profile_put(struct sink *sink, const struct record *rec)
{
	struct profile *profile = CONTAINER_OF(sink, struct profile, sink);

	time_range_observe(&profile->range, sink->cat, rec);
	switch (rec->kind) {
	case RECORD_SAMPLE:
		if (time_range_is_set(&profile->range))
			add_sample_in_range(profile, rec);
		else
			profile_add_sample(profile, rec);
		break;
	case RECORD_LOST:
		add_loss(profile, &rec->lost);
		break;
	case RECORD_NOTE:
		add_note(profile, &rec->note);
		break;
	case RECORD_LABEL:
		add_label(profile, &rec->label, rec->origin);
		break;
	case RECORD_KERNEL:
	case RECORD_MEMCPY:
	case RECORD_MEMSET:
		profile->saw_gpu_work = true;
		break;
	default:
		break;
	}
}

struct profile *profile_new(struct catalog *cat, unsigned keep)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->sink = (struct sink){ .cat = cat, .put = profile_put };
	profile->keep = keep;
	profile->unix_times = profile->choice.converts_units = true;
	profile->oldest_input_ns = INT64_MAX;
	profile->slot_bits = MOST_SLOT_BITS;
	profile->horizon_ms = NO_SLOT;
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	vec_fini(&profile->tallies);
	vec_fini(&profile->events);
	vec_fini(&profile->losses);
	vec_fini(&profile->notes);
	intern_fini(&profile->keys);
	intern_fini(&profile->loss_keys);
	intern_fini(&profile->note_keys);
	intern_fini(&profile->label_keys);
	vec_fini(&profile->label_values);
	vec_fini(&profile->checksums);
	vec_fini(&profile->totals);
	vec_fini(&profile->places);
	event_choice_fini(&profile->choice);
	free(profile);
}

event_id profile_view(const struct profile *profile, series_id series)
{
	return event_choice_view(&profile->choice, series);
}

/* Until the profile is settled, a tally's event is its series. */
static bool key_by_view(const struct profile *profile, struct tally_key *key)
{
	key->event = profile_view(profile, key->event);
	return key->event != NO_VIEW;
}

/* Adds up each event, and lists those that have weight by kind and then as first seen. */
static void total_events(struct profile *profile)
{
	VEC(event_id) seen = { 0 };

	vec_fini(&profile->totals);
	vec_for_each(&profile->tallies, tally) {
		struct event_total *total = vec_at(&profile->totals, tally->key->event);

		if (tally->weight && !total->weight)
			vec_push(&seen, tally->key->event);
		total->count = number_add(total->count, tally->count);
		total->weight = number_add(total->weight, tally->weight);
		total->squares += tally->squares;
	}
	profile->events.len = 0;
	for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
		vec_for_each(&seen, event)
			if (catalog_event_kind(profile->sink.cat, *event) == kind)
				vec_push(&profile->events, *event);
	vec_fini(&seen);
}

/* A number with decimals counts as that many samples of its unit. */
static void tally_multiply(struct tally *tally, uint64_t scale)
{
	tally->count = number_multiply(tally->count, scale);
	tally->weight = number_multiply(tally->weight, scale);
	tally->squares *= (double)scale;
}

void profile_settle(struct profile *profile, struct cli_words *names)
{
	struct catalog *cat = profile->sink.cat;
	struct cli_words all = { (const char *[]){ "all" }, 1, 1 };
	struct error never;

	if (!names || !names->len)
		names = &all;
	/* Views keep events apart, so their units may differ. */
	event_choice_settle(&profile->choice, cat, names, true, &never);
	event_choice_explain(&profile->choice, cat, names);
	vec_for_each(&profile->tallies, tally)
		tally_multiply(tally, event_choice_scale(&profile->choice, cat, tally->key->event));
	regroup(profile, key_by_view);
	profile->is_settled = true;
	total_events(profile);
}

event_id profile_tally_event(const struct profile *profile, const struct tally *tally)
{
	return profile->is_settled ? tally->key->event : tally->key->event / 2;
}

/* The key of a tally that is_kept() is to drop. */
static const struct tally_key dropped = { .event = NO_VIEW };

static bool is_kept(const struct profile *profile, struct tally_key *key)
{
	(void)profile;
	return key->event != NO_VIEW;
}

void profile_filter(struct profile *profile, bool (*keeps)(const struct tally *, void *context),
		    void *context)
{
	AUTO_FREE bool *kept = xcalloc(profile->tallies.len, sizeof(*kept));

	for (size_t i = 0; i < profile->tallies.len; i++)
		kept[i] = keeps(&profile->tallies.items[i], context);
	for (size_t i = 0; i < profile->tallies.len; i++)
		if (!kept[i])
			profile->tallies.items[i].key = &dropped;
	regroup(profile, is_kept);
	if (profile->is_settled)
		total_events(profile);
}

static bool forget_slots(const struct profile *profile, struct tally_key *key)
{
	key->slot_ms = key->first_slot_ms = 0;
	return is_kept(profile, key);
}

void profile_keep_slots(struct profile *profile, uint32_t from_ms, uint32_t to_ms)
{
	vec_for_each(&profile->tallies, tally) {
		uint32_t first_ms = tally->key->first_slot_ms, last_ms = tally->key->slot_ms;
		uint32_t kept_from_ms = MAX(first_ms, from_ms), kept_to_ms = MIN(last_ms, to_ms);

		if ((!from_ms && to_ms == NO_SLOT) ||
		    is_of_whole_run(profile->sink.cat, tally->key->event))
			continue;
		if (last_ms == NO_SLOT || last_ms < from_ms || first_ms >= to_ms)
			tally->key = &dropped;
		else if (first_ms < last_ms)
			tally->weight =
				(uint64_t)((unsigned __int128)tally->weight *
					   (kept_to_ms - kept_from_ms) / (last_ms - first_ms));
	}
	regroup(profile, forget_slots);
	total_events(profile);
}

void profile_adopt_unit(struct profile *profile, event_id fine)
{
	size_t count = profile->tallies.len;

	for (size_t i = 0; i < count; i++) {
		struct tally old = profile->tallies.items[i];
		struct tally_key key = *old.key;
		uint64_t scale = event_parts_in(profile->sink.cat, key.event, fine);

		if (!scale)
			continue;
		key.event = fine;
		tally_multiply(&old, scale);
		add_tally(profile, &key, &old);
		profile->tallies.items[i].key = &dropped;
	}
	if (profile->tallies.len == count)
		return;
	regroup(profile, is_kept);
	total_events(profile);
}

void profile_add(struct profile *sum, const struct profile *part)
{
	vec_for_each(&part->tallies, tally)
		add_tally(sum, tally->key, tally);
	vec_for_each(&part->losses, lost)
		add_loss(sum, lost);
	vec_for_each(&part->notes, note)
		add_note(sum, note);
	sum->is_settled = true;
	sum->unix_times &= part->unix_times;
	total_events(sum);
}

struct event_total profile_total(const struct profile *profile, event_id event)
{
	return event < profile->totals.len ? profile->totals.items[event]
					   : (struct event_total){ 0 };
}

struct interval profile_interval(const struct profile *profile)
{
	struct interval times = INTERVAL_NONE;

	vec_for_each(&profile->tallies, tally)
		interval_widen(&times, tally->times);
	return times;
}

int64_t profile_unix_start(const struct profile *profile)
{
	const struct time_range *range = &profile->range;
	int64_t first_ns = profile->unix_times ? profile_interval(profile).first_ns : UNKNOWN;
	int64_t start_ns;

	if (!range->has_start || range->start_offset_ns == UNKNOWN ||
	    __builtin_add_overflow(range->start_ns, range->start_offset_ns, &start_ns))
		return first_ns;
	return first_ns == UNKNOWN ? start_ns : MIN(start_ns, first_ns);
}

uint64_t profile_wall_ns(const struct profile *profile)
{
	uint64_t longest = 0;

	vec_for_each(&profile->places, place)
		longest = MAX(longest, place->wall_ns);
	return longest;
}

uint64_t profile_charged_ns(const struct profile *profile)
{
	uint64_t sum = 0;

	vec_for_each(&profile->places, place)
		sum = number_add(sum, place->cpu_ns);
	return sum;
}

event_id profile_event_of_kind(const struct profile *profile, enum event_kind kind)
{
	vec_for_each(&profile->events, event)
		if (catalog_event_kind(profile->sink.cat, *event) == kind)
			return *event;
	return NO_VIEW;
}

name_id profile_label(const struct profile *profile, const struct tally_key *key, const char *name)
{
	uint32_t wanted[] = { key->host, (uint32_t)key->pid,
			      intern_find(&profile->sink.cat->names, slice_of(name)) };
	uint32_t found = intern_find(&profile->label_keys, KEY_OF(wanted));

	wanted[1] = 0;
	if (found == INTERN_ABSENT)
		found = intern_find(&profile->label_keys, KEY_OF(wanted));
	return found == INTERN_ABSENT ? 0 : profile->label_values.items[found];
}

name_id profile_container(const struct profile *profile, const struct tally_key *key)
{
	return profile_label(profile, key, "container");
}
