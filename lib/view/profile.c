#include "view/profile.h"

#include "base/diag.h"
#include "base/number.h"
#include "import/stacks/folded.h"
#include "stream/origin.h"
#include "stream/reader.h"
#include "stream/sniff.h"
#include "view/amount.h"

const struct place *profile_place(struct profile *profile, name_id origin)
{
	struct catalog *cat = profile->sink.cat;
	struct place *place = vec_at(&profile->places, origin);

	if (likely(place->looked_up))
		return place;

	struct slice clock = catalog_name(cat, origin_get(cat, origin, "clock"));
	struct slice offset = catalog_name(cat, origin_get(cat, origin, "realtime_offset"));

	place->looked_up = true;
	place->host = origin_get(cat, origin, "host");
	place->rank = origin_get(cat, origin, "rank");
	place->has_unix_time = slice_equal(clock, SLICE("realtime")) ||
			       number_parse_seconds(offset, &place->realtime_offset_ns);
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
	struct tally *tally = tally_at(profile, &key);
	double weight = (double)sample->weight;
	int64_t time_ns;

	profile->has_weight |= sample->weight > 0;
	tally->count = number_add(tally->count, sample->count);
	tally->weight = number_add(tally->weight, sample->weight);
	tally->squares += weight * weight / (double)MAX(sample->count, 1);
	if (sample->time_ns != UNKNOWN &&
	    !__builtin_add_overflow(sample->time_ns, place->realtime_offset_ns, &time_ns)) {
		profile->unix_times &= place->has_unix_time;
		interval_widen(&tally->times, (struct interval){ time_ns, time_ns });
	}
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

/* An unknown pid, which stands for every process, becomes 0. */
static uint64_t process_key(name_id host, int64_t pid)
{
	return map_key(host, (uint32_t)pid);
}

static void add_label(struct profile *profile, const struct label *label, name_id origin)
{
	name_id host = profile_place(profile, origin)->host;

	if (slice_equal(catalog_name(profile->sink.cat, label->key), SLICE("container")))
		*map_put(&profile->containers, process_key(host, label->pid)) = label->value;
}

static void profile_put(struct sink *sink, const struct record *rec)
{
	struct profile *profile = CONTAINER_OF(sink, struct profile, sink);

	switch (rec->kind) {
	case RECORD_SAMPLE:
		profile_add_sample(profile, rec);
		break;
	case RECORD_LOST:
		add_loss(profile, &rec->lost);
		break;
	case RECORD_NOTE:
		if (intern_add(&profile->note_keys, KEY_OF(rec->note)) == profile->notes.len)
			vec_push(&profile->notes, rec->note);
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
	profile->unix_times = true;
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
	map_fini(&profile->containers);
	vec_fini(&profile->totals);
	vec_fini(&profile->places);
	event_choice_fini(&profile->choice);
	free(profile);
}

static void add_to_view(struct profile *profile, const struct tally *part, event_id view)
{
	struct tally_key key = *part->key;

	key.event = view;

	struct tally *tally = tally_at(profile, &key);
	struct event_total *total = vec_at(&profile->totals, view);

	tally->count = number_add(tally->count, part->count);
	tally->weight = number_add(tally->weight, part->weight);
	tally->squares += part->squares;
	interval_widen(&tally->times, part->times);
	total->count = number_add(total->count, part->count);
	total->weight = number_add(total->weight, part->weight);
	total->squares += part->squares;
}

/* Until now a tally's event has been its series. */
static void regroup_by_view(struct profile *profile)
{
	struct profile by_series = *profile;

	profile->keys = (struct intern){ 0 };
	memset(&profile->tallies, 0, sizeof(profile->tallies));
	vec_for_each(&by_series.tallies, tally) {
		event_id view = profile_view(profile, tally->key->event);

		if (view != NO_VIEW)
			add_to_view(profile, tally, view);
	}
	intern_fini(&by_series.keys);
	vec_fini(&by_series.tallies);
}

event_id profile_view(const struct profile *profile, series_id series)
{
	return event_choice_view(&profile->choice, series);
}

static void list_views(struct profile *profile, enum event_kind kind)
{
	SCOPED(map) listed = { 0 };

	vec_for_each(&profile->tallies, tally) {
		event_id view = tally->key->event;

		if (catalog_event_kind(profile->sink.cat, view) == kind && tally->weight &&
		    !(*map_put(&listed, view))++)
			vec_push(&profile->events, view);
	}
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
	regroup_by_view(profile);
	for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
		list_views(profile, kind);
}

static bool read_file(struct sink *sink, const char *path, struct error *err)
{
	AUTO(input) *in = input_open(path, err);

	if (!in)
		return false;
	if (sniff_input(in) == KIND_FOLDED)
		return folded_read(in, sink, err);
	return reader_read(in, sink, READER_SHOW_LOST, err);
}

bool profile_read(struct sink *sink, struct cli_operands files, struct error *err)
{
	files = cli_or_stdin(files);
	for (size_t i = 0; i < files.len; i++)
		if (!read_file(sink, files.items[i], err))
			return false;
	return true;
}

bool profile_load(struct profile *profile, struct cli_operands files, struct cli_words *names,
		  struct error *err)
{
	if (!profile_read(&profile->sink, files, err))
		return false;
	profile_settle(profile, names);
	if (!profile->events.len)
		diag_print("nothing to show: %s", profile_why_empty(profile));
	else if (profile->saw_gpu_work)
		sink_note(&profile->sink,
			  "GPU work is left out until perfpipe correlate has joined "
			  "it to its launches");
	return true;
}

const char *profile_why_empty(const struct profile *profile)
{
	if (profile->has_weight)
		return "no sample is of the event that was asked for";
	if (profile->choice.order.len)
		return "every sample weighs 0";
	if (profile->saw_gpu_work)
		return "the input has GPU work but no samples; pass it through perfpipe correlate";
	return "the input has no samples";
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

name_id profile_container(const struct profile *profile, const struct tally_key *key)
{
	const uint64_t *found = map_get(&profile->containers, process_key(key->host, key->pid));

	if (!found)
		found = map_get(&profile->containers, process_key(key->host, UNKNOWN));
	return found ? (name_id)*found : 0;
}

bool event_is_sampled(const struct catalog *cat, event_id event)
{
	enum event_kind kind = catalog_event_kind(cat, event);

	return kind == EVENT_KIND_CPU || kind == EVENT_KIND_OTHER;
}

struct slice profile_event_title(const struct profile *profile, event_id event)
{
	static const char *const titles[EVENT_KIND_COUNT] = {
		[EVENT_KIND_GPU] = "GPU",
		[EVENT_KIND_GPU_IDLE] = "GPU idle",
		[EVENT_KIND_WAIT] = "Waiting",
		[EVENT_KIND_ENERGY] = "Energy",
		[EVENT_KIND_GPU_WAIT] = "Waiting for the GPU",
	};
	const struct catalog *cat = profile->sink.cat;
	const char *title = titles[catalog_event_kind(cat, event)];
	struct slice name = catalog_event_name(cat, event);

	if (title)
		return slice_of(title);
	if (event_name_is_clock(name) && event == profile->events.items[0])
		return SLICE("CPU");
	return name.len ? name : SLICE(EVENT_SAMPLES);
}

const char *profile_count_noun(const struct profile *profile, event_id event)
{
	struct event_total total = profile_total(profile, event);
	enum event_kind kind = catalog_event_kind(profile->sink.cat, event);

	if (kind == EVENT_KIND_GPU || kind == EVENT_KIND_GPU_WAIT)
		return "call";
	return event_is_sampled(profile->sink.cat, event) && total.count != total.weight ? "sample"
											 : NULL;
}

void profile_describe_event(const struct profile *profile, event_id event, struct buf *to)
{
	struct event_total total = profile_total(profile, event);
	struct slice unit = catalog_event_unit(profile->sink.cat, event);
	const char *noun = profile_count_noun(profile, event);

	buf_add(to, profile_event_title(profile, event));
	buf_printf(to, ": %s", amount_of(total.weight, unit).text);
	if (noun)
		buf_printf(to, " in %s %s%s", amount_count(total.count).text, noun,
			   total.count == 1 ? "" : "s");
}
