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

static struct tally *tally_of(struct profile *profile, const struct sample *sample,
			      const struct place *place)
{
	unsigned keep = profile->keep;
	struct tally_key key = {
		.event = sample->event,
		.stack = keep & KEEP_STACK ? sample->stack : 0,
		.comm = keep & KEEP_COMM ? sample->comm : 0,
		.host = keep & KEEP_HOST ? place->host : 0,
		.rank = keep & KEEP_RANK ? place->rank : 0,
		.pid = keep & KEEP_PID ? sample->pid : UNKNOWN,
		.tid = keep & KEEP_TID ? sample->tid : UNKNOWN,
		.device = keep & KEEP_DEVICE ? sample->device : UNKNOWN,
		.stream = keep & KEEP_STREAM ? sample->stream : UNKNOWN,
	};
	uint32_t number = intern_add(&profile->keys, KEY_OF(key));

	if (number == profile->tallies.len)
		vec_push(
			&profile->tallies,
			(struct tally){ .key = (const void *)intern_key(&profile->keys, number).ptr,
					.times = INTERVAL_NONE });
	return &profile->tallies.items[number];
}

static void add_sample(struct profile *profile, const struct sample *sample, name_id origin)
{
	const struct place *place = profile_place(profile, origin);
	struct tally *tally = tally_of(profile, sample, place);
	struct event_total *total = vec_at(&profile->totals, sample->event);
	double weight = (double)sample->weight;
	int64_t time_ns;

	event_choice_tally(&profile->choice, sample);
	tally->count = number_add(tally->count, sample->count);
	tally->weight = number_add(tally->weight, sample->weight);
	total->count = number_add(total->count, sample->count);
	total->weight = number_add(total->weight, sample->weight);
	total->squares += weight * weight / (double)MAX(sample->count, 1);
	if (sample->time_ns == UNKNOWN ||
	    __builtin_add_overflow(sample->time_ns, place->realtime_offset_ns, &time_ns))
		return;
	profile->unix_times &= place->has_unix_time;
	interval_widen(&tally->times, (struct interval){ time_ns, time_ns });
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
		add_sample(profile, &rec->sample, rec->origin);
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

void profile_settle(struct profile *profile, struct cli_words *names)
{
	const struct catalog *cat = profile->sink.cat;
	struct cli_words all = { (const char *[]){ "all" }, 1, 1 };
	struct error never;

	if (!names || !names->len)
		names = &all;
	/* Views keep events apart, so their units may differ. */
	event_choice_settle(&profile->choice, cat, names, true, &never);
	event_choice_explain(&profile->choice, cat, names);
	profile->events.len = 0;
	for (enum event_role role = 0; role < ROLE_COUNT; role++)
		vec_for_each(&profile->choice.order, event)
			if (event_role(cat, *event) == role &&
			    event_choice_has(&profile->choice, *event) &&
			    profile_total(profile, *event).weight)
				vec_push(&profile->events, *event);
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
	vec_for_each(&profile->totals, total)
		if (total->weight)
			return "no sample is of the event that was asked for";
	if (profile->tallies.len)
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

static const struct {
	const char *event, *title;
} roles[ROLE_COUNT] = {
	[ROLE_CPU] = { NULL, "CPU" },
	[ROLE_GPU] = { EVENT_GPU, "GPU" },
	[ROLE_GPU_IDLE] = { EVENT_GPU_IDLE, "GPU idle" },
	[ROLE_ENERGY] = { EVENT_ENERGY, "Energy" },
};

enum event_role event_role(const struct catalog *cat, event_id event)
{
	for (enum event_role role = ROLE_GPU; role < ROLE_COUNT; role++)
		if (slice_equal(catalog_event_name(cat, event), slice_of(roles[role].event)))
			return role;
	return ROLE_CPU;
}

struct slice profile_event_title(const struct profile *profile, event_id event)
{
	const struct catalog *cat = profile->sink.cat;
	enum event_role role = event_role(cat, event);
	struct slice name = catalog_event_name(cat, event);
	bool is_clock = slice_starts_with(name, SLICE("cpu-clock")) ||
			slice_starts_with(name, SLICE("task-clock"));

	if (role != ROLE_CPU || (is_clock && event == profile->events.items[0]))
		return slice_of(roles[role].title);
	return name.len ? name : SLICE("samples");
}

const char *profile_count_noun(const struct profile *profile, event_id event)
{
	struct event_total total = profile_total(profile, event);
	enum event_role role = event_role(profile->sink.cat, event);

	if (role == ROLE_GPU)
		return "call";
	return role == ROLE_CPU && total.count != total.weight ? "sample" : NULL;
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
