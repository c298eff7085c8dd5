#include "stream/decode.h"

#include "base/bisect.h"
#include "base/common_length.h"
#include "base/number.h"
#include "stream/escape.h"
#include "stream/expanded.h"

/* Ids this far past the last one still go in the array. An awk stage may pick any. */
#define DENSE_ID_SLACK 4096

void decoder_reset(struct decoder *dec)
{
	dec->last_list.len = 0;
	for (size_t kind = 0; kind < DEFINITION_KINDS; kind++) {
		dec->ids[kind].dense.len = 0;
		map_fini(&dec->ids[kind].sparse);
	}
}

void decoder_fini(struct decoder *dec)
{
	decoder_reset(dec);
	for (size_t kind = 0; kind < DEFINITION_KINDS; kind++)
		vec_fini(&dec->ids[kind].dense);
	vec_fini(&dec->frames);
	vec_fini(&dec->frame_ends);
	buf_fini(&dec->last_list);
	buf_fini(&dec->scratch);
}

/* @value is the catalog's id plus one, or 0 to undefine @id. */
static void id_set(struct id_table *table, uint64_t id, uint32_t value)
{
	bool is_dense = id < table->dense.len ||
			(!table->sparse.len && id <= table->dense.len + 1) || id < DENSE_ID_SLACK;

	if (is_dense)
		*vec_at(&table->dense, id) = value;
	else
		*map_put(&table->sparse, id) = value;
}

static inline bool id_get(const struct id_table *table, uint64_t id, uint32_t *catalog_id)
{
	const uint64_t *sparse;
	uint32_t value = 0;

	if (likely(id < table->dense.len))
		value = table->dense.items[id];
	else if ((sparse = map_get(&table->sparse, id)))
		value = (uint32_t)*sparse;
	*catalog_id = value - 1;
	return value;
}

static struct slice field_at(const char *at, const char *end)
{
	const char *tab = memchr(at, '\t', (size_t)(end - at));

	return slice_between(at, tab ? tab : end);
}

static inline bool is_field_end(const char *at, const char *end)
{
	return *at == '\t' || at == end;
}

/*
 * Each scan_*() reads the field at @at and returns where it stopped, or NULL if it is bad.
 * scan_fields() checks that this is the field's end.
 */

SPECIALISED const char *scan_number(const char *at, int64_t *value)
{
	bool negative = *at == '-';
	uint64_t magnitude;

	at = number_scan(at + negative, &magnitude);
	if (unlikely(magnitude > INT64_MAX))
		return NULL;
	*value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
	return at;
}

/* awk prints a product as 1.5e+06 or 2.5, so a weight may be any number that is not negative. */
SPECIALISED const char *scan_weight(const char *at, const char *end, uint64_t *weight)
{
	const char *stop = number_scan(at, weight);
	double real;

	if (likely(stop && is_field_end(stop, end)))
		return stop;

	struct slice field = field_at(at, end);

	if (!number_parse_real(field, &real) || real < 0 || real >= 0x1p63)
		return NULL;
	*weight = (uint64_t)__builtin_llround(real);
	return slice_end(field);
}

static const char *scan_line_number(const char *at, uint32_t *line)
{
	uint64_t value;

	at = number_scan(at, &value);
	*line = (uint32_t)value;
	return value <= UINT32_MAX ? at : NULL;
}

static const char *scan_text(struct decoder *dec, const char *at, const char *end, int64_t *name)
{
	struct slice field = field_at(at, end);

	*name = catalog_add_name(dec->cat, escape_decode(field, &dec->scratch));
	return slice_end(field);
}

/* A FIELD_NUMBER or FIELD_TEXT. Its value goes in @last, where it mostly is already. */
SPECIALISED const char *scan_repeated(struct decoder *dec, const char *at, const char *end,
				      enum field_type type, struct last_field *last)
{
	unsigned __int128 text;

	memcpy(&text, at, sizeof(text));
	if (likely((text & last->mask) == last->text && last->len &&
		   is_field_end(at + last->len, end)))
		return at + last->len;

	const char *stop = type == FIELD_TEXT ? scan_text(dec, at, end, &last->value)
					      : scan_number(at, &last->value);

	last->len = stop && (size_t)(stop - at) < sizeof(text) ? (size_t)(stop - at) : 0;
	last->mask = ((unsigned __int128)1 << 8 * last->len) - 1;
	last->text = text & last->mask;
	return stop;
}

/* How many frames of the list at @at are those of the last list, which mostly has the same root. */
static size_t count_shared_frames(const struct decoder *dec, const char *at, const char *end)
{
	size_t limit = MIN(dec->last_list.len, (size_t)(end - at));
	size_t same = common_length(at, dec->last_list.ptr, limit);

	return same ? vec_bisect(&dec->frame_ends, frame_end, *frame_end <= same) : 0;
}

static const char *scan_frames(struct decoder *dec, const char *start, const char *end,
			       stack_id *stack)
{
	const struct id_table *table = &dec->ids[definition_kind(FIELD_FRAME)];
	size_t most = MIN((size_t)(end - start) / 2 + 1, STACK_MAX_DEPTH);
	size_t depth = count_shared_frames(dec, start, end);
	uint64_t id;

	vec_reserve(&dec->frames, most);
	vec_reserve(&dec->frame_ends, most);
	dec->last_list.len = 0;

	frame_id *frames = dec->frames.items;
	size_t *ends = dec->frame_ends.items;
	const char *at = start + (depth ? ends[depth - 1] : 0);

	do {
		at = number_scan(at, &id);
		if (!at || depth == most || !id_get(table, id, &frames[depth]))
			return NULL;
		ends[depth++] = (size_t)(++at - start);
	} while (at[-1] == ',');
	dec->frame_ends.len = depth;
	buf_reserve(&dec->last_list, (size_t)(at - start) + COMMON_LENGTH_PADDING);
	buf_add(&dec->last_list, slice_between(start, at - 1));
	*stack = catalog_add_stack(dec->cat, frames, depth);
	return at - 1;
}

SPECIALISED const char *scan_reference(struct decoder *dec, const char *at, const char *end,
				       const struct field *field, uint32_t *catalog_id)
{
	uint64_t id;
	const char *stop = number_scan(at, &id);

	if (likely(stop && is_field_end(stop, end)))
		return id_get(&dec->ids[definition_kind(field->type)], id, catalog_id) ? stop
										       : NULL;

	struct slice text = field_at(at, end);

	if (field->type == FIELD_DSO)
		return NULL;
	if (field->type == FIELD_EVENT)
		return expanded_parse_event(dec->cat, text, catalog_id) ? slice_end(text) : NULL;
	dec->expanded_field = field;
	dec->expanded_symbols = text;
	dec->expanded_detail = SLICE("");
	return slice_end(text);
}

static const char *scan_rare(struct decoder *dec, struct slice text, enum field_type type,
			     void *member)
{
	bool good = true;

	if (type == FIELD_REAL)
		good = number_parse_real(text, member);
	else if (type == FIELD_FLAGS)
		*(uint64_t *)member = expanded_parse_flags(text);
	else
		dec->expanded_detail = text;
	return good ? slice_end(text) : NULL;
}

SPECIALISED const char *scan_field(struct decoder *dec, const char *at, const char *end,
				   const struct field *field, void *member, struct last_field *last)
{
	switch ((enum field_type)field->type) {
	case FIELD_TIME:
		return number_scan_seconds(at, member);
	case FIELD_NUMBER:
		at = scan_repeated(dec, at, end, FIELD_NUMBER, last);
		*(int64_t *)member = last->value;
		return at;
	case FIELD_WEIGHT:
		return scan_weight(at, end, member);
	case FIELD_HEX:
		return number_scan_hex(at, member);
	case FIELD_LINE:
		return scan_line_number(at, member);
	case FIELD_TEXT:
		at = scan_repeated(dec, at, end, FIELD_TEXT, last);
		*(name_id *)member = (name_id)last->value;
		return at;
	case FIELD_FRAMES:
		return scan_frames(dec, at, end, member);
	case FIELD_EVENT:
	case FIELD_DSO:
	case FIELD_FRAME:
	case FIELD_STACK:
		return scan_reference(dec, at, end, field, member);
	default:
		return scan_rare(dec, field_at(at, end), field->type, member);
	}
}

/* The object starts zeroed, which is "unknown" for all but these. */
static inline bool set_unknown(enum field_type type, void *member)
{
	if (type == FIELD_TIME || type == FIELD_NUMBER)
		*(int64_t *)member = UNKNOWN;
	return type != FIELD_WEIGHT && type != FIELD_REAL;
}

/* @at is at the tab before the first field. Returns the end of the last known one, or NULL. */
SPECIALISED const char *scan_fields(struct decoder *dec, const struct schema *schema,
				    const char *at, const char *end, void *object,
				    struct last_field *last_fields)
{
	for_each_field(schema, i) {
		const struct field *field = &schema->fields[i];
		void *member = (char *)object + field->offset;

		if (at == end) {
			if (i < schema->required)
				return NULL;
			set_unknown(field->type, member);
		} else if (is_field_end(++at, end) || (*at == '-' && is_field_end(at + 1, end))) {
			if (!set_unknown(field->type, member))
				return NULL;
			at += *at == '-';
		} else {
			at = scan_field(dec, at, end, field, member, &last_fields[i]);
			if (unlikely(!at || !is_field_end(at, end)))
				return NULL;
		}
	}
	return at;
}

static bool resolve_expanded(struct decoder *dec, struct record *rec)
{
	uint32_t *id = (void *)((char *)rec + dec->expanded_field->offset);

	if (!expanded_parse_stack(dec->cat, dec->expanded_symbols, dec->expanded_detail, id))
		return false;
	if (dec->expanded_field->type == FIELD_STACK)
		return true;

	struct stack stack = catalog_stack(dec->cat, *id);

	*id = stack.frames[0];
	return stack.depth == 1;
}

/* One copy of scan_fields(), for the kinds that are too rare to have their own. */
static const char *scan_any(struct decoder *dec, const struct schema *schema, const char *at,
			    const char *end, void *object, struct last_field *last_fields)
{
	return scan_fields(dec, schema, at, end, object, last_fields);
}

static const char *scan_record(struct decoder *dec, const char *at, const char *end,
			       struct record *rec)
{
	struct last_field *last_fields = dec->last_fields[rec->kind];

	switch (rec->kind) {
	case RECORD_SAMPLE:
		return scan_fields(dec, &record_schemas[RECORD_SAMPLE], at, end, rec, last_fields);
	case RECORD_LAUNCH:
		return scan_fields(dec, &record_schemas[RECORD_LAUNCH], at, end, rec, last_fields);
	case RECORD_KERNEL:
		return scan_fields(dec, &record_schemas[RECORD_KERNEL], at, end, rec, last_fields);
	default:
		return scan_any(dec, &record_schemas[rec->kind], at, end, rec, last_fields);
	}
}

static bool decode_record(struct decoder *dec, struct slice line, struct record *rec)
{
	const struct schema *schema = &record_schemas[rec->kind];
	const char *end = slice_end(line);

	dec->expanded_field = NULL;

	const char *at = scan_record(dec, line.ptr + schema->word_len, end, rec);

	if (unlikely(!at))
		return false;
	if (unlikely(at != end))
		rec->rest = catalog_add_name(dec->cat, slice_between(at, end));
	return likely(!dec->expanded_field) || resolve_expanded(dec, rec);
}

static uint32_t add_definition(struct catalog *cat, size_t kind, const union definition *definition)
{
	if (kind == definition_kind(FIELD_EVENT))
		return catalog_add_stated_event(cat, definition->event.name, definition->event.unit,
						definition->event.kind_word);
	if (kind == definition_kind(FIELD_DSO))
		return intern_add(&cat->dsos, KEY_OF(definition->dso));
	if (kind == definition_kind(FIELD_FRAME))
		return catalog_add_frame(cat, &definition->frame);
	return definition->stack;
}

SPECIALISED bool decode_definition_of(struct decoder *dec, struct slice line, size_t kind)
{
	const struct schema *schema = &definition_schemas[kind];
	union definition definition = { .frame = { 0 } };
	const char *end = slice_end(line);
	uint64_t id;
	const char *at = number_scan(line.ptr + schema->word_len + 1, &id);

	if (!at || !is_field_end(at, end) || !id || id > UINT32_MAX)
		return false;

	/* After a damaged definition, its users must not get an older meaning of the id. */
	bool good =
		scan_fields(dec, schema, at, end, &definition, dec->definition_last_fields[kind]);

	if (kind == definition_kind(FIELD_FRAME) &&
	    (id < dec->ids[kind].dense.len || dec->ids[kind].sparse.len))
		dec->last_list.len = 0; /* it may use the id in its older meaning */
	id_set(&dec->ids[kind], id, good ? add_definition(dec->cat, kind, &definition) + 1 : 0);
	return good;
}

static bool decode_definition(struct decoder *dec, struct slice line, size_t kind)
{
	if (kind == definition_kind(FIELD_STACK))
		return decode_definition_of(dec, line, definition_kind(FIELD_STACK));
	if (kind == definition_kind(FIELD_FRAME))
		return decode_definition_of(dec, line, definition_kind(FIELD_FRAME));
	return decode_definition_of(dec, line, kind);
}

/* The line's first field as one number, as in struct schema, or 0 if no tab ends it in time. */
static uint64_t first_word(struct slice line)
{
	const uint64_t each_byte = 0x0101010101010101;
	uint64_t word;

	memcpy(&word, line.ptr, sizeof(word));
	word = le64toh(word);

	uint64_t others = word ^ each_byte * '\t';
	uint64_t tabs = (others - each_byte) & ~others & each_byte * 0x80;
	size_t len = tabs ? (size_t)__builtin_ctzll(tabs) / 8 : line.len;

	if (len >= line.len || !len || !line.ptr[len - 1])
		return 0;
	return htole64(word & ((UINT64_C(1) << 8 * len) - 1));
}

SPECIALISED size_t find_schema(const struct schema *schemas, size_t count, uint64_t word)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++)
		if (!memcmp(schemas[i].word, &word, sizeof(word)))
			return i;
	return count;
}

/* A later version's record starts with a word and a tab, unlike a warning or a cut line. */
static bool is_future_record(struct slice line)
{
	size_t len = strspn(line.ptr, "abcdefghijklmnopqrstuvwxyz0123456789_-.");

	return len && len < line.len && line.ptr[len] == '\t' && line.ptr[0] >= 'a';
}

enum decoded decoder_line(struct decoder *dec, struct slice line, struct record *rec)
{
	uint64_t word = first_word(line);
	name_id origin = rec->origin;

	*rec = dec->blank;
	rec->origin = origin;
	rec->kind = (enum record_kind)find_schema(record_schemas, RECORD_OTHER, word);
	if (likely(rec->kind != RECORD_OTHER))
		return decode_record(dec, line, rec) ? DECODED_RECORD : DECODED_DAMAGE;

	size_t kind = find_schema(definition_schemas, DEFINITION_KINDS, word);

	if (kind < DEFINITION_KINDS)
		return decode_definition(dec, line, kind) ? DECODED_DEFINITION : DECODED_DAMAGE;
	if (!is_future_record(line))
		return DECODED_DAMAGE;
	rec->rest = catalog_add_name(dec->cat, line);
	return DECODED_RECORD;
}
