/*
 * Each interval between readings has its joules split by time: the part in which nothing ran is
 * idle, and the rest goes to what ran, in proportion.
 *
 * Readings and samples come in any order, so the samples are spooled and gone over twice: once by
 * time, to find how busy each interval was, and once as they came, to hand out its energy.
 */
#include "join/energy/energy.h"

#include <inttypes.h>

#include "base/diag.h"
#include "base/spool.h"
#include "join/energy/meters.h"
#include "stream/event_choice.h"
#include "stream/origin.h"

/* A run that lasts under one usual interval gets that interval's mean power, whatever it drew. */
#define LEAST_ACTIVITY_NS (100 * NS_PER_MS)
#define MAX_NAMES_SHOWN 8

/* When and where a sample ran: all that the first pass needs. */
struct activity {
	int64_t time_ns;
	uint64_t weight;
	name_id origin;
	uint32_t device; /* or METER_NO_DEVICE */
	event_id event;
	stack_id stack;
};

struct owned_activity {
	struct activity activity;
	int64_t pid, tid;
	uint64_t count, comm;
};

/* What an origin says about the times of its samples. */
struct timing {
	bool is_known;
	int64_t realtime_offset_ns;
	int64_t grain_ns; /* each is a total over this long, up to @until_ns; or 0 */
	int64_t until_ns;
};

struct host {
	event_id cpu_event;  /* the quantity that stands for its CPU time */
	bool has_samples;    /* of CPUs or GPUs */
	bool has_gpu_traced; /* so a GPU with no work on it was not used */
};

struct energy {
	struct sink sink;
	struct sink *out;
	enum energy_output output;
	struct meters meters;
	struct spool *by_time;	/* of struct activity */
	struct spool *as_given; /* of struct owned_activity */
	event_id energy_event;
	VEC(struct host) hosts;
	struct duplicates duplicates;
	VEC(struct timing) timings; /* by origin */

	uint64_t readings, activities, untimed, unjoined, unmetered_gpu, metered, overlapping;
	int64_t first_ns, last_ns; /* of the activities */
};

static int activity_order(const void *left, const void *right)
{
	const struct activity *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns);
}

static struct host *host_of(struct energy *self, name_id origin)
{
	return vec_at(&self->hosts, hosts_host(&self->meters.hosts, origin));
}

/* A host with no event of CPU time goes by whatever else perf counted there first. */
static bool may_be_cpu_time(struct energy *self, const struct record *rec)
{
	const struct catalog *cat = self->sink.cat;
	enum event_kind kind = catalog_event_kind(cat, rec->sample.event);
	event_id *best = &host_of(self, rec->origin)->cpu_event;

	if (kind != EVENT_KIND_CPU && kind != EVENT_KIND_OTHER)
		return false;
	if (!*best || kind < catalog_event_kind(cat, *best))
		*best = rec->sample.event;
	/* Process 0 is the kernel's idle loop. */
	return rec->sample.pid != 0 && !duplicates_check(&self->duplicates, cat, rec);
}

static void add_sample(struct energy *self, const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	bool on_gpu = catalog_event_kind(self->sink.cat, sample->event) == EVENT_KIND_GPU;
	struct owned_activity owned = {
		{ sample->time_ns, sample->weight, rec->origin, METER_NO_DEVICE, sample->event,
		  sample->stack },
		sample->pid,
		sample->tid,
		sample->count,
		sample->comm,
	};

	if (!on_gpu && !may_be_cpu_time(self, rec))
		return;
	if (sample->time_ns < 0) {
		self->untimed++;
		return;
	}
	if (on_gpu)
		owned.activity.device =
			hosts_device(&self->meters.hosts, rec->origin, sample->pid, sample->device);
	host_of(self, rec->origin)->has_samples = true;
	host_of(self, rec->origin)->has_gpu_traced |= on_gpu;
	self->activities++;
	spool_add(self->by_time, &owned.activity);
	spool_add(self->as_given, &owned);
}

/* Results of an earlier run are dropped, since this one gives them anew. */
static bool take(struct energy *self, const struct record *rec)
{
	if (rec->kind == RECORD_SAMPLE) {
		enum event_kind kind = catalog_event_kind(self->sink.cat, rec->sample.event);

		if (kind == EVENT_KIND_ENERGY)
			return false;
		if (self->output != ENERGY_TOTALS)
			add_sample(self, rec);
		return self->output == ENERGY_KEEP;
	}
	if (rec->kind != RECORD_COUNTER) {
		self->unjoined += rec->kind == RECORD_KERNEL;
		meters_observe(&self->meters, rec);
		return true;
	}

	enum quantity quantity = power_reading_quantity(self->sink.cat, &rec->counter);

	self->readings += quantity == QUANTITY_POWER || quantity == QUANTITY_ENERGY;
	if (quantity <= QUANTITY_UTILIZATION)
		meters_add(&self->meters, rec, quantity);
	return quantity != QUANTITY_TOTAL_ENERGY && quantity != QUANTITY_MEAN_POWER;
}

static void put(struct sink *sink, const struct record *rec)
{
	struct energy *self = CONTAINER_OF(sink, struct energy, sink);

	if (take(self, rec))
		sink_put(self->out, rec);
}

struct energy *energy_new(struct sink *out, enum energy_output output)
{
	struct catalog *cat = out->cat;
	struct energy *self = xmalloc(sizeof(*self));

	*self = (struct energy){
		.sink = { .cat = cat, .put = put },
		.out = out,
		.output = output,
		.meters.hosts.cat = cat,
		.by_time = spool_new(sizeof(struct activity), activity_order),
		.as_given = spool_new(sizeof(struct owned_activity), NULL),
		.energy_event =
			catalog_add_event(cat, SLICE(EVENT_ENERGY), SLICE(UNIT_MICROJOULES)),
		.first_ns = INT64_MAX,
	};
	return self;
}

void energy_free(struct energy *energy)
{
	if (!energy)
		return;
	meters_fini(&energy->meters);
	spool_free(energy->by_time);
	spool_free(energy->as_given);
	vec_fini(&energy->hosts);
	duplicates_fini(&energy->duplicates);
	vec_fini(&energy->timings);
	free(energy);
}

struct sink *energy_sink(struct energy *energy)
{
	return &energy->sink;
}

static const struct meter_list *meters_of(struct energy *self, const struct activity *activity)
{
	static const struct meter_list none;

	if (activity->device != METER_NO_DEVICE)
		return meters_of_device(&self->meters, activity->device);

	uint32_t host = hosts_host(&self->meters.hosts, activity->origin);

	if (!events_measure_alike(self->sink.cat, activity->event,
				  self->hosts.items[host].cpu_event))
		return &none;
	return meters_of_cpus(&self->meters, host);
}

static const struct timing *timing_of(struct energy *self, name_id origin)
{
	struct catalog *cat = self->sink.cat;
	struct timing *timing = vec_at(&self->timings, origin);

	if (!timing->is_known)
		*timing = (struct timing){ true, origin_seconds(cat, origin, "realtime_offset", 0),
					   MAX(origin_seconds(cat, origin, "grain", 0), 0),
					   origin_seconds(cat, origin, "until", INT64_MAX) };
	return timing;
}

/* An activity's time on one meter's clock, and the intervals that it has yet to meet. */
struct walk {
	int64_t start_ns, end_ns;
	bool is_kernel_run; /* it was on the GPU for all of that time */
	struct meter_interval *next, *last;
};

static int64_t add_time(int64_t time_ns, int64_t change_ns)
{
	return change_ns > INT64_MAX - time_ns ? INT64_MAX : MAX(time_ns + change_ns, 0);
}

/*
 * GPU work lasts for its weight, and a CPU sample is an instant. A total that --max-disk made of
 * older samples is spread evenly over as much of its minute as has readings.
 */
static struct walk walk_start(struct energy *self, struct meter *meter,
			      const struct activity *activity)
{
	const struct timing *timing = timing_of(self, activity->origin);
	int64_t offset_ns = meter->is_realtime ? timing->realtime_offset_ns : 0;
	struct walk walk = { .start_ns = add_time(activity->time_ns, offset_ns),
			     .is_kernel_run =
				     activity->device != METER_NO_DEVICE && !timing->grain_ns,
			     .last = meter->intervals.items + meter->intervals.len };

	if (timing->grain_ns) {
		int64_t start_ns = activity->time_ns - activity->time_ns % timing->grain_ns;
		int64_t end_ns =
			MIN(add_time(start_ns, timing->grain_ns), MAX(timing->until_ns, 0));

		walk.start_ns =
			MAX(add_time(start_ns, offset_ns), meter->intervals.items[0].start_ns);
		walk.end_ns = MIN(add_time(end_ns, offset_ns), walk.last[-1].end_ns);
	} else {
		walk.end_ns = add_time(
			walk.start_ns,
			walk.is_kernel_run ? (int64_t)MIN(activity->weight, INT64_MAX) : 1);
	}
	walk.next = meter->intervals.items + meter_find(meter, walk.start_ns);
	return walk;
}

static struct meter_interval *walk_next(struct walk *walk)
{
	return walk->next < walk->last && walk->next->start_ns < walk->end_ns ? walk->next++ : NULL;
}

static uint64_t overlap_ns(const struct meter_interval *interval, int64_t start_ns, int64_t end_ns)
{
	start_ns = MAX(start_ns, interval->start_ns);
	end_ns = MIN(end_ns, interval->end_ns);
	return start_ns < end_ns ? (uint64_t)(end_ns - start_ns) : 0;
}

static uint64_t part_of(const struct activity *activity, const struct walk *walk,
			const struct meter_interval *interval)
{
	uint64_t inside_ns = overlap_ns(interval, walk->start_ns, walk->end_ns);

	if (walk->is_kernel_run || !inside_ns)
		return inside_ns;

	struct share whole = { activity->weight, (uint64_t)(walk->end_ns - walk->start_ns) };

	return share_take(&whole, inside_ns);
}

/* Kernels that run side by side make a GPU busy once. A count of cycles fills its interval. */
static uint64_t busy_ns_of(struct energy *self, const struct meter *meter,
			   const struct activity *activity, const struct walk *walk,
			   const struct meter_interval *interval)
{
	uint64_t part = part_of(activity, walk, interval);

	if (walk->is_kernel_run)
		return overlap_ns(interval, MAX(walk->start_ns, meter->busy_until_ns),
				  walk->end_ns);
	return catalog_event_is_time(self->sink.cat, activity->event) || !part ? part : UINT64_MAX;
}

static void measure(struct energy *self, struct meter *meter, const struct activity *activity)
{
	struct walk walk = walk_start(self, meter, activity);

	for (struct meter_interval *interval; (interval = walk_next(&walk));) {
		uint64_t busy_ns = busy_ns_of(self, meter, activity, &walk, interval);

		interval->busy_ns = number_add(interval->busy_ns, busy_ns);
		interval->owed.parts =
			number_add(interval->owed.parts, part_of(activity, &walk, interval));
		self->overlapping++;
	}
	meter->has_work = true;
	if (walk.is_kernel_run)
		meter->busy_until_ns = MAX(meter->busy_until_ns, walk.end_ns);
}

static void measure_all(struct energy *self)
{
	spool_rewind(self->by_time);
	for (const struct activity *activity; (activity = spool_next(self->by_time));) {
		const struct meter_list *list = meters_of(self, activity);
		bool on_gpu = activity->device != METER_NO_DEVICE;

		vec_for_each(&list->meters, meter)
			measure(self, *meter, activity);
		self->metered += list->meters.len > 0;
		self->first_ns = MIN(self->first_ns, activity->time_ns);
		self->last_ns =
			MAX(self->last_ns,
			    add_time(activity->time_ns,
				     on_gpu ? (int64_t)MIN(activity->weight, INT64_MAX) : 0));
	}
}

/* Splits each interval's energy by time, and emits the part that no sample accounts for. */
static void emit_rest(struct energy *self, struct meter *meter, const char *root, const char *state)
{
	struct catalog *cat = self->sink.cat;
	/* Tables show only the leaf, so that must stand alone. */
	AUTO_FREE char *leaf = xasprintf("[%s %s]", catalog_name(cat, meter->source).ptr, state);
	frame_id frames[] = {
		catalog_add_symbol(cat, slice_of(root), FRAME_MARKER),
		catalog_add_symbol(cat, slice_of(leaf), FRAME_MARKER),
	};
	struct record rec = { .kind = RECORD_SAMPLE,
			      .origin = meter->origin,
			      .sample = SAMPLE_INIT };

	rec.sample.event = self->energy_event;
	rec.sample.stack = catalog_add_stack(cat, frames, ARRAY_LEN(frames));
	vec_for_each(&meter->intervals, interval) {
		struct share whole = { interval->microjoules,
				       (uint64_t)(interval->end_ns - interval->start_ns) };

		interval->owed.amount = share_take(&whole, interval->busy_ns);
		rec.sample.time_ns = interval->start_ns;
		rec.sample.weight = whole.amount;
		if (rec.sample.weight)
			sink_put(self->out, &rec);
	}
}

/*
 * A machine's other GPUs are no part of the job. Where no GPU work was traced at all, one that was
 * busy may have been the job's or not, and is shown as just that.
 */
static void account_for_meter(struct energy *self, struct meter *meter)
{
	const struct host *host = vec_at(&self->hosts, meter->host);

	if (meter->has_work || meter->device == METER_NO_DEVICE || !host->has_samples)
		emit_rest(self, meter, "[idle]", "idle");
	else if (meter->was_busy && !host->has_gpu_traced)
		emit_rest(self, meter, "[unattributed]", "not traced");
	else
		meter->is_left_out = true;
}

static void note_left_out(const struct energy *self)
{
	SCOPED(buf) names = { 0 };
	uint64_t microjoules = 0;
	size_t count = 0;

	vec_for_each(&self->meters.all, meter) {
		if (!meter->is_left_out)
			continue;
		if (count++ < MAX_NAMES_SHOWN)
			buf_printf(&names, "%s%s", names.len ? ", " : "",
				   catalog_name(self->sink.cat, meter->source).ptr);
		microjoules = number_add(microjoules, meter->microjoules);
	}
	if (count)
		sink_note(
			self->out,
			"the profile has no work on %s%s, so the %.1f J used there are not counted",
			buf_string(&names), count > MAX_NAMES_SHOWN ? " and more GPUs" : "",
			(double)microjoules / 1e6);
}

static void emit_activity(struct energy *self, const struct owned_activity *owned)
{
	const struct activity *activity = &owned->activity;
	const struct meter_list *list = meters_of(self, activity);
	uint64_t microjoules = 0;

	vec_for_each(&list->meters, meter) {
		struct walk walk = walk_start(self, *meter, activity);

		for (struct meter_interval *interval; (interval = walk_next(&walk));)
			microjoules = number_add(
				microjoules,
				share_take(&interval->owed, part_of(activity, &walk, interval)));
	}
	if (!microjoules)
		return;

	struct record rec = { .kind = RECORD_SAMPLE,
			      .origin = activity->origin,
			      .sample = SAMPLE_INIT };

	rec.sample.time_ns = activity->time_ns;
	rec.sample.pid = owned->pid;
	rec.sample.tid = owned->tid;
	rec.sample.event = self->energy_event;
	rec.sample.count = owned->count;
	rec.sample.weight = microjoules;
	rec.sample.stack = activity->stack;
	rec.sample.comm = (name_id)owned->comm;
	if (activity->device != METER_NO_DEVICE)
		rec.sample.device = hosts_device_at(&self->meters.hosts, activity->device)->number;
	sink_put(self->out, &rec);
}

static void emit_totals(struct energy *self, const struct meter *meter)
{
	double joules = (double)meter->microjoules / 1e6;
	double watts = joules / ((double)meter->span_ns / NS_PER_SECOND);

	power_reading_put(
		self->out, meter->origin,
		(struct power_reading){ UNKNOWN, meter->source, QUANTITY_TOTAL_ENERGY, joules });
	power_reading_put(
		self->out, meter->origin,
		(struct power_reading){ UNKNOWN, meter->source, QUANTITY_MEAN_POWER, watts });
}

static void explain(const struct energy *self)
{
	struct sink *out = self->out;
	int64_t active_ns = self->last_ns - self->first_ns;

	if (self->unjoined)
		sink_note(out,
			  "kernel records get no energy: put `perfpipe correlate` before this");
	if (self->untimed)
		sink_note(out, "%" PRIu64 " samples have no time, so they get no energy",
			  self->untimed);
	if (self->unmetered_gpu)
		sink_note(out,
			  "%" PRIu64 " kernels and copies ran on a GPU that has no power readings",
			  self->unmetered_gpu);
	if (!self->activities && !self->unjoined && !self->untimed)
		sink_note(out, "the input has no samples, so all the energy is shown as idle");
	else if (self->metered && !self->overlapping)
		sink_note(out,
			  "no sample falls within the readings, so all the energy is shown as "
			  "idle. Are they of one run? A log's times are read in the zone of TZ");
	/* Of readings that are short themselves, power has already said it. */
	else if (self->metered && active_ns < LEAST_ACTIVITY_NS &&
		 self->meters.all.items[0].span_ns >= POWER_LEAST_SPAN_NS)
		power_note_short_run(out, active_ns);
}

static bool share_out(struct energy *self, struct error *err)
{
	measure_all(self);
	if (!spool_ok(self->by_time, err))
		return false;
	vec_for_each(&self->meters.all, meter)
		account_for_meter(self, meter);
	spool_rewind(self->as_given);
	for (const struct owned_activity *owned; (owned = spool_next(self->as_given));) {
		emit_activity(self, owned);
		if (owned->activity.device != METER_NO_DEVICE &&
		    !meters_of(self, &owned->activity)->meters.len)
			self->unmetered_gpu = number_add(self->unmetered_gpu, owned->count);
	}
	note_left_out(self);
	explain(self);
	return spool_ok(self->as_given, err);
}

bool energy_finish(struct energy *energy, struct error *err)
{
	meters_settle(&energy->meters, energy->out);
	if (!energy->readings)
		sink_note(energy->out, "the input has no power readings; they come from `perfrec "
				       "--power`, as DIR/power.pp, or from `power --from-log`");
	if (energy->meters.all.len && energy->output != ENERGY_TOTALS && !share_out(energy, err))
		return false;
	vec_for_each(&energy->meters.all, meter)
		if (!meter->is_left_out)
			emit_totals(energy, meter);
	return true;
}

void energy_print_totals(const struct energy *energy, struct output *to)
{
	struct catalog *cat = energy->sink.cat;

	vec_for_each(&energy->meters.all, meter) {
		if (energy->meters.hosts.of_name.len > 1) {
			name_id host = origin_get(cat, meter->origin, "host");

			diag_add_printable(&to->buf, catalog_name(cat, host));
			output_add_byte(to, ':');
		}
		diag_add_printable(&to->buf, catalog_name(cat, meter->source));
		output_printf(to, "\t%" PRIu64 ".%06" PRIu64 "\n", meter->microjoules / 1000000,
			      meter->microjoules % 1000000);
	}
}
