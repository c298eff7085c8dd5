/*
 * pprof's format is a protocol buffer, which needs only two wire types and so is written by hand.
 * The field numbers are those of proto/profile.proto in github.com/google/pprof.
 */
#include "base/compress.h"
#include "base/diag.h"
#include "base/number.h"
#include "export/export.h"
#include "view/event_words.h"
#include "view/functions.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYMBOL, FUNCTION_FILE };

/* An id in the file is one more than the number that a table here gives. */
struct pprof {
	const struct profile *profile;
	struct catalog *cat;
	struct functions *functions;
	struct intern strings, locations, function_keys, mappings;
	VEC(event_id) columns; /* the event of each sample type; a count comes before its weight */
	struct buf top, message, part; /* the Profile, a message in it, and a message in that */
	struct compressor *gzip;
};

static void pprof_fini(struct pprof *pprof)
{
	functions_free(pprof->functions);
	intern_fini(&pprof->strings);
	intern_fini(&pprof->locations);
	intern_fini(&pprof->function_keys);
	intern_fini(&pprof->mappings);
	vec_fini(&pprof->columns);
	buf_fini(&pprof->top);
	buf_fini(&pprof->message);
	buf_fini(&pprof->part);
	compressor_free(pprof->gzip);
}

/* A bare number, as in a packed field. */
static void protobuf_varint(struct buf *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buf_add_byte(to, (char)(value | 0x80));
	buf_add_byte(to, (char)value);
}

/* Zero is what a missing field reads as, so it is left out. */
static void protobuf_number(struct buf *to, unsigned field, uint64_t value)
{
	if (!value)
		return;
	protobuf_varint(to, field << 3);
	protobuf_varint(to, value);
}

/* Moves @content, which is a string, a message or packed numbers, into a field of @to. */
static void protobuf_nest(struct buf *to, unsigned field, struct buf *content)
{
	protobuf_varint(to, field << 3 | 2);
	protobuf_varint(to, content->len);
	buf_add(to, buf_slice(content));
	content->len = 0;
}

static void compress_top(struct pprof *pprof)
{
	compressor_add(pprof->gzip, buf_slice(&pprof->top));
	pprof->top.len = 0;
}

static void end_message(struct pprof *pprof, unsigned field)
{
	protobuf_nest(&pprof->top, field, &pprof->message);
	if (pprof->top.len >= OUTPUT_BUFFER_SIZE)
		compress_top(pprof);
}

static void add_text(struct pprof *pprof, struct buf *to, unsigned field, struct slice text)
{
	protobuf_number(to, field, intern_add(&pprof->strings, text));
}

static void add_name(struct pprof *pprof, struct buf *to, unsigned field, name_id name)
{
	add_text(pprof, to, field, catalog_name(pprof->cat, name));
}

/* The CPU's clock is "cpu", as in Go's profiles, so that the two can be merged and compared. */
static struct slice type_of(const struct pprof *pprof, event_id event)
{
	struct slice name = catalog_event_name(pprof->cat, event);

	if (slice_equal(profile_event_title(pprof->profile, event), SLICE("CPU")))
		return SLICE("cpu");
	return name.len ? name : SLICE(EVENT_SAMPLES);
}

static void write_type(struct pprof *pprof, unsigned field, struct slice type, struct slice unit)
{
	if (slice_equal(unit, SLICE(UNIT_NS)))
		unit = SLICE("nanoseconds");
	else if (slice_equal(unit, SLICE(UNIT_MICROJOULES)))
		unit = SLICE("microjoules");
	add_text(pprof, &pprof->message, VALUE_TYPE, type);
	add_text(pprof, &pprof->message, VALUE_UNIT, unit);
	end_message(pprof, field);
}

static void write_sample_types(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;

	/* pprof refuses a profile with no sample type. */
	if (!profile->events.len)
		write_type(pprof, PROFILE_SAMPLE_TYPE, SLICE("samples"), SLICE(UNIT_COUNT));
	vec_for_each(&profile->events, event) {
		const char *counted = profile_count_noun(profile, *event);
		struct slice type = type_of(pprof, *event);

		if (counted) {
			bool plain = event == profile->events.items &&
				     event_is_sampled(pprof->cat, *event);
			AUTO_FREE char *name =
				plain ? xstrdup("samples") : xasprintf("%s-%ss", type.ptr, counted);

			write_type(pprof, PROFILE_SAMPLE_TYPE, slice_of(name), SLICE(UNIT_COUNT));
			vec_push(&pprof->columns, *event);
		}
		write_type(pprof, PROFILE_SAMPLE_TYPE, type,
			   catalog_event_unit(pprof->cat, *event));
		vec_push(&pprof->columns, *event);
	}
}

static void write_period(struct pprof *pprof, event_id event)
{
	struct event_total total = profile_total(pprof->profile, event);

	add_text(pprof, &pprof->top, PROFILE_DEFAULT_SAMPLE_TYPE, type_of(pprof, event));
	write_type(pprof, PROFILE_PERIOD_TYPE, type_of(pprof, event),
		   catalog_event_unit(pprof->cat, event));
	protobuf_number(&pprof->top, PROFILE_PERIOD,
			MIN(total.weight / MAX(total.count, 1), INT64_MAX));
}

static void write_times_and_comments(struct pprof *pprof)
{
	struct interval times = profile_interval(pprof->profile);
	SCOPED(buf) text = { 0 };

	if (times.first_ns != UNKNOWN) {
		if (pprof->profile->unix_times)
			protobuf_number(&pprof->top, PROFILE_TIME, (uint64_t)times.first_ns);
		protobuf_number(&pprof->top, PROFILE_DURATION, interval_ns(times));
	}
	vec_for_each(&pprof->profile->losses, lost) {
		text.len = 0;
		lost_describe(pprof->cat, lost, &text);
		add_text(pprof, &pprof->top, PROFILE_COMMENT, buf_slice(&text));
	}
}

static void add_text_label(struct pprof *pprof, const char *key, name_id value)
{
	if (!value)
		return;
	add_text(pprof, &pprof->part, LABEL_KEY, slice_of(key));
	add_name(pprof, &pprof->part, LABEL_TEXT, value);
	protobuf_nest(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

/* pprof drops a label whose number is 0 unless it has a unit; its own default is the key. */
static void add_number_label(struct pprof *pprof, const char *key, int64_t value)
{
	if (value == UNKNOWN)
		return;
	add_text(pprof, &pprof->part, LABEL_KEY, slice_of(key));
	protobuf_number(&pprof->part, LABEL_NUMBER, (uint64_t)value);
	add_text(pprof, &pprof->part, LABEL_UNIT, slice_of(key));
	protobuf_nest(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

static void add_labels(struct pprof *pprof, const struct tally_key *key)
{
	int64_t rank;

	add_text_label(pprof, "comm", key->comm);
	add_text_label(pprof, "host", key->host);
	add_text_label(pprof, "container", profile_container(pprof->profile, key));
	if (number_parse_signed(catalog_name(pprof->cat, key->rank), &rank))
		add_number_label(pprof, "rank", rank);
	else
		add_text_label(pprof, "rank", key->rank);
	add_number_label(pprof, "pid", key->pid);
	add_number_label(pprof, "tid", key->tid);
	add_number_label(pprof, "device", key->device);
	add_number_label(pprof, "stream", key->stream);
}

/* A location is a frame with those that were inlined into it. The leaf comes first. */
static void add_locations(struct pprof *pprof, struct stack stack)
{
	for (size_t end = stack.depth, start = end; start--;) {
		if (start && catalog_frame(pprof->cat, stack.frames[start])->flags & FRAME_INLINED)
			continue;

		struct slice key = { (const char *)(stack.frames + start),
				     (end - start) * sizeof(frame_id) };

		protobuf_varint(&pprof->part, intern_add(&pprof->locations, key) + 1);
		end = start;
	}
	protobuf_nest(&pprof->message, SAMPLE_LOCATIONS, &pprof->part);
}

static void write_sample(struct pprof *pprof, const struct tally *tally)
{
	const event_id *columns = pprof->columns.items;
	bool wanted = false;

	for (size_t i = 0; i < pprof->columns.len; i++) {
		bool is_count = i + 1 < pprof->columns.len && columns[i + 1] == columns[i];
		uint64_t value = is_count ? tally->count : tally->weight;

		wanted |= columns[i] == tally->key->event;
		protobuf_varint(&pprof->part,
				columns[i] == tally->key->event ? MIN(value, INT64_MAX) : 0);
	}
	if (!wanted) {
		pprof->part.len = 0;
		return;
	}
	protobuf_nest(&pprof->message, SAMPLE_VALUES, &pprof->part);
	add_locations(pprof, frames_of(pprof->cat, tally->key->stack));
	add_labels(pprof, tally->key);
	end_message(pprof, PROFILE_SAMPLE);
}

struct function_key {
	name_id name, symbol, file;
};

static void add_line(struct pprof *pprof, frame_id frame)
{
	const struct site *site =
		functions_site(pprof->functions, functions_frame_site(pprof->functions, frame));
	struct function_key key = { pprof->functions->list.items[site->function].name, site->symbol,
				    site->file };

	protobuf_number(&pprof->part, LINE_FUNCTION,
			intern_add(&pprof->function_keys, KEY_OF(key)) + 1);
	protobuf_number(&pprof->part, LINE_NUMBER, site->line);
	protobuf_nest(&pprof->message, LOCATION_LINE, &pprof->part);
}

static void write_location(struct pprof *pprof, uint32_t number)
{
	struct slice key = intern_key(&pprof->locations, number);
	const frame_id *frames = (const void *)key.ptr;
	const struct frame *outer = catalog_frame(pprof->cat, frames[0]);

	protobuf_number(&pprof->message, LOCATION_ID, number + 1);
	if (outer->dso)
		protobuf_number(&pprof->message, LOCATION_MAPPING,
				intern_add(&pprof->mappings, KEY_OF(outer->dso)) + 1);
	protobuf_number(&pprof->message, LOCATION_ADDRESS, outer->address);
	for (size_t i = key.len / sizeof(frame_id); i--;)
		add_line(pprof, frames[i]);
	end_message(pprof, PROFILE_LOCATION);
}

static void write_function(struct pprof *pprof, uint32_t number)
{
	const struct function_key *key =
		(const void *)intern_key(&pprof->function_keys, number).ptr;

	protobuf_number(&pprof->message, FUNCTION_ID, number + 1);
	add_name(pprof, &pprof->message, FUNCTION_NAME, key->name);
	/* If the two are equal, pprof strips the template arguments that tell kernels apart. */
	if (key->symbol != key->name)
		add_name(pprof, &pprof->message, FUNCTION_SYMBOL, key->symbol);
	add_name(pprof, &pprof->message, FUNCTION_FILE, key->file);
	end_message(pprof, PROFILE_FUNCTION);
}

/* pprof takes the first mapping for the program, and titles its reports with it. */
static void add_program_mapping(struct pprof *pprof)
{
	for (dso_id id = 1; id < intern_count(&pprof->cat->dsos); id++) {
		struct slice name =
			slice_basename(catalog_name(pprof->cat, catalog_dso(pprof->cat, id)->path));

		if (name.len && name.ptr[0] != '[' && !slice_search(name, SLICE(".so"))) {
			intern_add(&pprof->mappings, KEY_OF(id));
			return;
		}
	}
}

static void write_mapping(struct pprof *pprof, uint32_t number)
{
	const dso_id *id = (const void *)intern_key(&pprof->mappings, number).ptr;

	protobuf_number(&pprof->message, MAPPING_ID, number + 1);
	protobuf_number(&pprof->message, MAPPING_LIMIT, UINT64_MAX);
	add_name(pprof, &pprof->message, MAPPING_FILE, catalog_dso(pprof->cat, *id)->path);
	add_name(pprof, &pprof->message, MAPPING_BUILD_ID, catalog_dso(pprof->cat, *id)->build_id);
	/* Or pprof would name the frames again, from whatever binary is at that path now. */
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		protobuf_number(&pprof->message, field, true);
	end_message(pprof, PROFILE_MAPPING);
}

bool export_pprof(const struct profile *profile, struct output *out, struct error *err)
{
	struct catalog *cat = profile->sink.cat;
	SCOPED(pprof) pprof = { .profile = profile,
				.cat = cat,
				.functions = functions_new(cat),
				.gzip = compressor_new(COMPRESSION_GZIP, out) };

	intern_add(&pprof.strings, SLICE(""));
	add_program_mapping(&pprof);
	write_sample_types(&pprof);
	if (profile->events.len)
		write_period(&pprof, profile->events.items[0]);
	write_times_and_comments(&pprof);
	vec_for_each(&profile->tallies, tally)
		write_sample(&pprof, tally);
	for (uint32_t i = 0; i < intern_count(&pprof.locations); i++)
		write_location(&pprof, i);
	for (uint32_t i = 0; i < intern_count(&pprof.function_keys); i++)
		write_function(&pprof, i);
	for (uint32_t i = 0; i < intern_count(&pprof.mappings); i++)
		write_mapping(&pprof, i);
	vec_for_each(&pprof.strings.keys, text) {
		/* pprof prints names to the terminal as they are. */
		diag_add_printable(&pprof.message, *text);
		end_message(&pprof, PROFILE_STRING);
	}
	compress_top(&pprof);
	return compressor_finish(pprof.gzip, err);
}
