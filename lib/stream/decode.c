#include "stream/decode.h"

#include "base/number.h"
#include "stream/escape.h"
#include "stream/spelled.h"

/* Ids this far past the last one still go in the array. An awk stage may pick any. */
#define DENSE_ID_SLACK 4096

void decoder_reset(struct decoder *dec)
{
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

static inline const char *scan_number(const char *at, int64_t *value)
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
static inline const char *scan_weight(const char *at, const char *end, uint64_t *weight)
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

/* Neighbouring lines mostly repeat their texts, so @last is tried before the hash table. */
static inline const char *scan_text(struct decoder *dec, const char *at, const char *end,
				    name_id *last, name_id *name)
{
	struct slice field = field_at(at, end);

	if (*last && slice_equal(field, catalog_name(dec->cat, *last))) {
		*name = *last;
	} else {
		struct slice text = escape_decode(field, &dec->scratch);

		*name = catalog_add_name(dec->cat, text);
		*last = text.ptr == field.ptr ? *name : 0;
	}
	return slice_end(field);
}

static const char *scan_frames(struct decoder *dec, const char *at, const char *end,
			       stack_id *stack)
{
	const struct id_table *table = &dec->ids[definition_kind(FIELD_FRAME)];
	size_t most = MIN((size_t)(end - at) / 2 + 1, STACK_MAX_DEPTH), depth = 0;
	uint64_t id;

	vec_reserve(&dec->frames, most);
	for (;; at++) {
		at = number_scan(at, &id);
		if (!at || depth == most || !id_get(table, id, &dec->frames.items[depth++]))
			return NULL;
		if (*at != ',')
			break;
	}
	*stack = catalog_add_stack(dec->cat, dec->frames.items, depth);
	return at;
}

static inline const char *scan_reference(struct decoder *dec, const char *at, const char *end,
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
		return spelled_parse_event(dec->cat, text, catalog_id) ? slice_end(text) : NULL;
	dec->spelled_field = field;
	dec->spelled_symbols = text;
	dec->spelled_detail = SLICE("");
	return slice_end(text);
}

static const char *scan_rare(struct decoder *dec, struct slice text, enum field_type type,
			     void *member)
{
	bool good = true;

	if (type == FIELD_HEX)
		good = number_parse_hex(text, member);
	else if (type == FIELD_REAL)
		good = number_parse_real(text, member);
	else if (type == FIELD_FLAGS)
		*(uint64_t *)member = spelled_parse_flags(text);
	else
		dec->spelled_detail = text;
	return good ? slice_end(text) : NULL;
}

static inline const char *scan_field(struct decoder *dec, const char *at, const char *end,
				     const struct field *field, void *member, name_id *last_text)
{
	switch ((enum field_type)field->type) {
	case FIELD_TIME:
		return number_scan_seconds(at, member);
	case FIELD_NUMBER:
		return scan_number(at, member);
	case FIELD_WEIGHT:
		return scan_weight(at, end, member);
	case FIELD_LINE:
		return scan_line_number(at, member);
	case FIELD_TEXT:
		return scan_text(dec, at, end, last_text, member);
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
static const char *scan_fields(struct decoder *dec, const struct schema *schema, const char *at,
			       const char *end, void *object, name_id *last_texts)
{
	for (size_t i = 0; schema->fields[i].type != FIELD_END; i++) {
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
			at = scan_field(dec, at, end, field, member, &last_texts[i]);
			if (unlikely(!at || !is_field_end(at, end)))
				return NULL;
		}
	}
	return at;
}

static bool resolve_spelled(struct decoder *dec, struct record *rec)
{
	uint32_t *id = (void *)((char *)rec + dec->spelled_field->offset);

	if (!spelled_parse_stack(dec->cat, dec->spelled_symbols, dec->spelled_detail, id))
		return false;
	if (dec->spelled_field->type == FIELD_STACK)
		return true;

	struct stack stack = catalog_stack(dec->cat, *id);

	*id = stack.frames[0];
	return stack.depth == 1;
}

static bool decode_record(struct decoder *dec, struct slice line, struct record *rec)
{
	const struct schema *schema = &record_schemas[rec->kind];
	const char *end = slice_end(line);

	dec->spelled_field = NULL;

	const char *at = scan_fields(dec, schema, line.ptr + schema->word_len, end, rec,
				     dec->last_texts[rec->kind]);

	if (unlikely(!at))
		return false;
	if (unlikely(at != end))
		rec->rest = catalog_add_name(dec->cat, slice_between(at, end));
	return likely(!dec->spelled_field) || resolve_spelled(dec, rec);
}

static uint32_t add_definition(struct catalog *cat, size_t kind, const union definition *definition)
{
	if (kind == definition_kind(FIELD_EVENT))
		return intern_add(&cat->events, KEY_OF(definition->event));
	if (kind == definition_kind(FIELD_DSO))
		return intern_add(&cat->dsos, KEY_OF(definition->dso));
	if (kind == definition_kind(FIELD_FRAME))
		return catalog_add_frame(cat, &definition->frame);
	return definition->stack;
}

static bool decode_definition(struct decoder *dec, struct slice line, size_t kind)
{
	const struct schema *schema = &definition_schemas[kind];
	name_id last_texts[SCHEMA_MAX_FIELDS] = { 0 };
	union definition definition = { .frame = { 0 } };
	const char *end = slice_end(line);
	uint64_t id;
	const char *at = number_scan(line.ptr + schema->word_len + 1, &id);

	if (!at || !is_field_end(at, end) || !id || id > UINT32_MAX)
		return false;

	/* After a damaged definition, its users must not get an older meaning of the id. */
	bool good = scan_fields(dec, schema, at, end, &definition, last_texts);

	id_set(&dec->ids[kind], id, good ? add_definition(dec->cat, kind, &definition) + 1 : 0);
	return good;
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

static size_t find_schema(const struct schema *schemas, size_t count, uint64_t word)
{
	size_t i = 0;

	while (i < count && memcmp(schemas[i].word, &word, sizeof(word)))
		i++;
	return i;
}

/* A later version's record starts with a word and a tab, unlike a warning or a torn line. */
static bool is_future_record(struct slice line)
{
	size_t len = strspn(line.ptr, "abcdefghijklmnopqrstuvwxyz0123456789_-.");

	return len && len < line.len && line.ptr[len] == '\t' && line.ptr[0] >= 'a';
}

enum decoded decoder_line(struct decoder *dec, struct slice line, struct record *rec)
{
	uint64_t word = first_word(line);
	name_id origin = rec->origin;

	memset(rec, 0, sizeof(*rec));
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
