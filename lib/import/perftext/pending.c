#include "import/perftext/pending.h"

#include <inttypes.h>

#include "base/buf.h"
#include "base/number.h"
#include "import/perftext/payload.h"
#include "stream/stack_root.h"

static const char *const reasons[DAMAGE_KINDS] = {
	[DAMAGE_STRAY_LINE] = "not understood as `perf script` text",
	[DAMAGE_BROKEN] = "a line of the sample is broken",
	[DAMAGE_NO_HEADER] = "frames without a header",
	[DAMAGE_TOO_LONG] = "a line is over the limit of 16 MiB",
	[DAMAGE_TOO_DEEP] = "a stack is over the limit of 65536 frames",
	[DAMAGE_CUT] = "the text is cut in the middle of a sample",
};

void damage_add(struct damage *damage, enum damage_kind kind, uint64_t count, uint64_t line)
{
	struct damage_tally *tally = &damage->tallies[kind];

	if (tally->places < DAMAGE_LINES_SHOWN)
		tally->lines[tally->places] = line;
	tally->places++;
	tally->count += count;
}

void damage_report(const struct damage *damage, const char *name, struct sink *sink)
{
	for (enum damage_kind kind = DAMAGE_STRAY_LINE; kind < DAMAGE_KINDS; kind++) {
		const struct damage_tally *tally = &damage->tallies[kind];
		SCOPED(buf) places = { 0 };

		if (!tally->count)
			continue;
		for (size_t i = 0; i < MIN(tally->places, DAMAGE_LINES_SHOWN); i++)
			buf_printf(&places, ", line %" PRIu64, tally->lines[i]);
		if (tally->places > DAMAGE_LINES_SHOWN)
			buf_printf(&places, " and %" PRIu64 " more places",
				   tally->places - DAMAGE_LINES_SHOWN);
		sink_lose(sink, (int64_t)tally->count,
			  kind == DAMAGE_STRAY_LINE ? "lines" : "samples", "%s%s: %s", name,
			  buf_string(&places), reasons[kind]);
	}
}

/* The frame of one of the lexer's numbers, above its shape. */
#define SHAPE_BITS 2

static frame_id *chain_root(struct chain *chain)
{
	return chain->frames + ARRAY_LEN(chain->frames) - chain->depth;
}

static void chain_fini(struct chain *chain)
{
	vec_fini(&chain->numbered);
	frame_binaries_fini(&chain->binaries);
}

void chain_clear(struct chain *chain)
{
	chain->depth = 0;
	chain->bare_frames = 0;
	chain->has_paths = false;
}

static bool chain_is_too_deep(const struct chain *chain)
{
	return chain->depth > STACK_MAX_DEPTH;
}

/* Whether one frame lacks the path that others have. */
static bool chain_is_uneven(const struct chain *chain)
{
	return chain->bare_frames && chain->has_paths;
}

void chain_add(struct chain *chain, const struct frame_text *frame, struct catalog *cat)
{
	if (chain_is_too_deep(chain))
		return;

	struct frame resolved = frame_text_resolve(frame, catalog_add_name(cat, frame->symbol),
						   &chain->binaries, cat);

	chain->depth++;
	*chain_root(chain) = catalog_add_frame(cat, &resolved);
	chain->bare_frames += frame->shape == SHAPE_BARE;
	chain->has_paths |= frame->shape == SHAPE_WITH_PATH;
	chain->last_shape = frame->shape;
}

void chain_define(struct chain *chain, const struct frame_text *texts, size_t count,
		  struct catalog *cat)
{
	struct slice symbols[CATALOG_MAX_AT_ONCE];
	name_id names[CATALOG_MAX_AT_ONCE];
	struct frame frames[CATALOG_MAX_AT_ONCE];
	frame_id ids[CATALOG_MAX_AT_ONCE];

	for (size_t part; (part = MIN(count, CATALOG_MAX_AT_ONCE)); texts += part, count -= part) {
		for (size_t i = 0; i < part; i++)
			symbols[i] = texts[i].symbol;
		intern_add_many(&cat->names, symbols, part, names);
		for (size_t i = 0; i < part; i++)
			frames[i] = frame_text_resolve(&texts[i], names[i], &chain->binaries, cat);
		catalog_add_frames(cat, frames, part, ids);
		for (size_t i = 0; i < part; i++)
			vec_push(&chain->numbered, ids[i] << SHAPE_BITS | texts[i].shape);
	}
}

void chain_add_numbers(struct chain *chain, const uint32_t *numbers, size_t count)
{
	const uint32_t *numbered = chain->numbered.items;
	frame_id *root = chain_root(chain);
	uint32_t shapes = 0;

	count = MIN(count, ARRAY_LEN(chain->frames) - chain->depth);
	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		uint32_t frame = numbered[numbers[i]];

		shapes |= frame;
		*--root = frame >> SHAPE_BITS;
	}
	for (size_t i = 0; (shapes & SHAPE_BARE) && i < count; i++)
		chain->bare_frames += !!(numbered[numbers[i]] & SHAPE_BARE);
	chain->depth += count;
	chain->has_paths |= !!(shapes & SHAPE_WITH_PATH);
	chain->last_shape = numbered[numbers[count - 1]] & (SHAPE_BARE | SHAPE_WITH_PATH);
}

void chain_add_source(struct chain *chain, const struct source_text *source, struct catalog *cat)
{
	frame_id *last = chain_root(chain);

	*last = source_text_add(source, *last, cat);
	if (source->is_inlined && chain->last_shape == SHAPE_BARE) {
		chain->bare_frames--;
		chain->last_shape = SHAPE_EITHER;
	}
}

void pending_fini(struct pending *pending)
{
	chain_fini(&pending->chain);
	sample_queue_fini(&pending->closed);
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

static struct record launch_of(const struct pending *pending)
{
	const struct sample *sample = &pending->record.sample;

	return (struct record){ .kind = RECORD_LAUNCH,
				.origin = pending->record.origin,
				.launch = { .time_ns = sample->time_ns,
					    .pid = sample->pid,
					    .tid = sample->tid,
					    .correlation = pending->correlation,
					    .comm = sample->comm } };
}

static void queue_record(struct pending *pending, const struct record *rec, bool is_by_dwarf)
{
	sample_queue_add(&pending->closed, rec,
			 (struct stack){ chain_root(&pending->chain), pending->chain.depth },
			 is_by_dwarf ? stack_mark_if_broken : stack_mark_if_perf_script_cut);
}

bool pending_close(struct pending *pending, const struct sideband *side, struct damage *damage)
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
	pending->record.origin = side->origin;
	if (likely(pending->correlation == UNKNOWN)) {
		queue_record(pending, &pending->record, side->is_by_dwarf);
	} else {
		struct record launch = launch_of(pending);

		queue_record(pending, &launch, side->is_by_dwarf);
	}
	return true;
}
