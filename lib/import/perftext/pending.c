#include "import/perftext/pending.h"

#include "base/number.h"
#include "import/perftext/payload.h"
#include "stream/stack_root.h"

void pending_fini(struct pending *pending)
{
	chain_fini(&pending->chain);
}

/* Without its period a sample of a clock has no time to weigh, so it is only counted. */
static event_id add_event(const struct header *header, struct catalog *cat)
{
	bool has_period = header->columns & COLUMN_PERIOD;

	if (!header->event.len)
		return catalog_add_event(cat, has_period ? SLICE("events") : SLICE("samples"),
					 SLICE(UNIT_COUNT));
	if (!has_period)
		return catalog_add_event(cat, header->event, SLICE(UNIT_COUNT));
	return catalog_add_perf_event(cat, header->event);
}

/* Samples come in runs of one thread and event, so the last sample's ids are tried first. */
static void fill_sample(struct pending *pending, const struct header *header, struct catalog *cat)
{
	struct sample *sample = &pending->record.sample;
	name_id comm = sample->comm;
	event_id event = sample->event;

	if (!slice_equal(header->comm, catalog_name(cat, comm)))
		comm = catalog_add_name(cat, header->comm);
	if (!event || header->columns != pending->columns ||
	    !slice_equal(header->event, catalog_event_name(cat, event)))
		event = add_event(header, cat);

	*sample = SAMPLE_INIT;
	sample->time_ns = header->time_ns;
	sample->pid = header->pid;
	sample->tid = header->tid;
	sample->cpu = header->cpu;
	sample->event = event;
	sample->weight = header->columns & COLUMN_PERIOD ? header->period : 1;
	sample->comm = comm;
}

static void read_payload(struct pending *pending, const struct header *header, struct catalog *cat)
{
	struct frame_text frame;
	enum payload_match match = payload_find_frame(header->payload, &frame);

	if (match == PAYLOAD_BROKEN)
		pending_spoil(pending, DAMAGE_BROKEN, pending->first_line);
	if (match == PAYLOAD_FRAME) {
		chain_add(&pending->chain, &frame, cat);
		pending->is_one_line = true;
	}
	/* The probe of `perfrec --launch-stacks uprobe`. */
	if (slice_starts_with(header->event, SLICE("perfpipe")) && slice_find(header->event, ':'))
		payload_find_id(header->payload, &pending->correlation);
}

static void start(struct pending *pending, uint64_t line)
{
	chain_clear(&pending->chain);
	pending->is_open = true;
	pending->is_one_line = pending->has_chain = false;
	pending->correlation = UNKNOWN;
	pending->damage = DAMAGE_NONE;
	pending->first_line = line;
}

void pending_open(struct pending *pending, const struct header *header, uint64_t line,
		  struct catalog *cat)
{
	fill_sample(pending, header, cat);
	start(pending, line);
	pending->has_payload = header->payload.len;
	pending->is_one_line = header->is_padded;
	pending->columns = header->columns;
	if (pending->has_payload)
		read_payload(pending, header, cat);
}

void pending_reopen(struct pending *pending, int64_t time_ns, uint64_t period, uint64_t line)
{
	start(pending, line);
	pending->record.sample.time_ns = time_ns;
	pending->record.sample.weight = period;
}

void pending_spoil(struct pending *pending, enum damage_kind kind, uint64_t line)
{
	if (pending->damage)
		return;
	pending->damage = kind;
	pending->damage_line = line;
}

void pending_mark_unended(const struct pending *pending, name_id origin, struct sink *sink)
{
	const struct sample *sample = &pending->record.sample;
	struct record rec = { .kind = RECORD_LABEL, .origin = origin };
	char digits[NUMBER_MAX_LEN];

	rec.label.pid = sample->pid;
	rec.label.key = catalog_add_string(sink->cat, "unended");
	if (sample->tid != UNKNOWN)
		rec.label.value = catalog_add_name(
			sink->cat, slice_between(digits, number_put_signed(digits, sample->tid)));
	sink_put(sink, &rec);
}

static void put_launch(const struct pending *pending, struct sink *sink)
{
	const struct sample *sample = &pending->record.sample;

	sink_put(sink, &(struct record){ .kind = RECORD_LAUNCH,
					 .origin = pending->record.origin,
					 .launch = { .time_ns = sample->time_ns,
						     .pid = sample->pid,
						     .tid = sample->tid,
						     .correlation = pending->correlation,
						     .stack = sample->stack,
						     .comm = sample->comm } });
}

bool pending_close(struct pending *pending, name_id origin, struct sink *sink,
		   struct damage *damage)
{
	if (!pending->is_open)
		return false;
	pending->is_open = false;
	if (chain_is_too_deep(&pending->chain))
		pending_spoil(pending, DAMAGE_TOO_DEEP, pending->first_line);
	if (chain_is_uneven(&pending->chain))
		pending_spoil(pending, DAMAGE_BROKEN, pending->first_line);
	if (pending->damage) {
		damage_add(damage, pending->damage, 1, pending->damage_line);
		return false;
	}
	pending->record.origin = origin;
	pending->record.sample.stack =
		stack_mark_if_perf_script_cut(sink->cat, chain_finish(&pending->chain, sink->cat));
	if (pending->correlation == UNKNOWN)
		sink_put(sink, &pending->record);
	else
		put_launch(pending, sink);
	return true;
}
