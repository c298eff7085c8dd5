#include "stream/writer.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/diag.h"
#include "base/number.h"
#include "stream/escape.h"
#include "stream/expanded.h"
#include "stream/schema.h"

/* Enough for a line but for its texts and lists, which make room for themselves. */
#define LINE_ROOM ((size_t)(SCHEMA_MAX_FIELDS + 2) * (NUMBER_MAX_LEN + 1))

enum name_form { NAME_UNSEEN, NAME_PLAIN, NAME_ESCAPED };

/* The ids of one kind that this segment has defined. They are numbered from 1 as they are used. */
struct numbering {
	VEC(uint32_t) in_segment; /* by catalog id */
	VEC(uint32_t) defined;	  /* catalog ids, so that a restart costs only what was used */
};

struct writer {
	struct sink sink;
	struct output *out;
	enum writer_form form;
	bool owns_parts;

	bool started, in_segment, partial;
	name_id origin;
	uint64_t records;
	struct numbering numberings[DEFINITION_KINDS];
	/* The last stack defined, and the text of its list. */
	struct stack last_stack;
	struct buf last_frames;
	VEC(size_t) last_ends;	 /* in @last_frames, after each frame's comma */
	VEC(uint8_t) name_forms; /* by name id */
};

/*
 * A line is built through a bare pointer, with LINE_ROOM bytes free after it. These two move
 * between that pointer and the buffer's own length.
 */
static char *open_room(struct writer *writer, size_t extra)
{
	return buf_reserve(&writer->out->buf, LINE_ROOM + extra);
}

static struct buf *close_room(struct writer *writer, const char *at)
{
	struct buf *buf = &writer->out->buf;

	buf->len = (size_t)(at - buf->ptr);
	return buf;
}

static char *put_slice(struct writer *writer, char *at, struct slice text)
{
	close_room(writer, at);
	return mempcpy(open_room(writer, text.len), text.ptr, text.len);
}

static char *put_name(struct writer *writer, char *at, name_id name)
{
	struct slice text = catalog_name(writer->sink.cat, name);
	uint8_t *form = vec_at(&writer->name_forms, name);

	if (unlikely(*form == NAME_UNSEEN))
		*form = escape_needed(text) ? NAME_ESCAPED : NAME_PLAIN;
	if (likely(*form == NAME_PLAIN))
		return put_slice(writer, at, text);
	escape_add(close_room(writer, at), text, "");
	return open_room(writer, 0);
}

static char *put_real(char *at, double value)
{
	/* 15 digits look as people wrote them, and 17 always read back the same. */
	int len = snprintf(at, NUMBER_MAX_LEN, "%.15g", value);

	return at +
	       (strtod(at, NULL) == value ? len : snprintf(at, NUMBER_MAX_LEN, "%.17g", value));
}

static uint32_t *segment_id(struct writer *writer, enum field_type type, uint32_t id)
{
	return vec_at(&writer->numberings[definition_kind(type)].in_segment, id);
}

static size_t shared_root(const struct writer *writer, struct stack stack)
{
	size_t limit = MIN(stack.depth, writer->last_stack.depth), depth = 0;

	while (depth < limit && stack.frames[depth] == writer->last_stack.frames[depth])
		depth++;
	return depth;
}

/* The frames that a FIELD_FRAME or FIELD_STACK member refers to. */
static struct stack frames_of(const struct writer *writer, enum field_type type, const uint32_t *id)
{
	return type == FIELD_STACK ? catalog_stack(writer->sink.cat, *id) : (struct stack){ id, 1 };
}

SPECIALISED char *put_reference(struct writer *writer, char *at, enum field_type type,
				const uint32_t *id)
{
	if (likely(writer->form == WRITER_COMPACT))
		return number_put_in_list(at, *segment_id(writer, type, *id));

	struct buf *buf = close_room(writer, at);

	if (type == FIELD_EVENT)
		expanded_add_event(buf, writer->sink.cat, *id);
	else
		expanded_add_symbols(buf, writer->sink.cat, frames_of(writer, type, id));
	return open_room(writer, 0);
}

static const void *member_of(const void *object, const struct field *field)
{
	return (const char *)object + field->offset;
}

static char *put_detail(struct writer *writer, char *at, const struct field *field,
			const void *object)
{
	while (field->type != FIELD_STACK && field->type != FIELD_FRAME)
		field--;

	const uint32_t *id = member_of(object, field);

	if (!*id)
		return NULL;
	expanded_add_detail(close_room(writer, at), writer->sink.cat,
			    frames_of(writer, field->type, id));
	return open_room(writer, 0);
}

/* Returns the end of the field's text, or NULL if its value is unknown. */
SPECIALISED char *put_field(struct writer *writer, char *at, const struct field *field,
			    const void *object)
{
	const int64_t *number = member_of(object, field);
	const uint64_t *bits = member_of(object, field);
	const uint32_t *id = member_of(object, field);

	switch ((enum field_type)field->type) {
	case FIELD_TIME:
		return *number == UNKNOWN ? NULL : number_put_seconds(at, *number);
	case FIELD_NUMBER:
		return *number == UNKNOWN ? NULL : number_put_signed(at, *number);
	case FIELD_WEIGHT:
		return number_put(at, *bits);
	case FIELD_HEX:
		return *bits ? number_put_hex(at, *bits) : NULL;
	case FIELD_LINE:
		return *id ? number_put(at, *id) : NULL;
	case FIELD_REAL:
		return put_real(at, *(const double *)member_of(object, field));
	case FIELD_TEXT:
		return *id ? put_name(writer, at, *id) : NULL;
	case FIELD_FLAGS:
		return *bits ? expanded_put_flags(at, *bits) : NULL;
	case FIELD_FRAMES:
		return put_slice(writer, at,
				 buf_slice(&writer->last_frames)); /* see define_stack() */
	case FIELD_DETAIL:
		return writer->form == WRITER_EXPANDED ? put_detail(writer, at, field, object)
						       : NULL;
	default:
		return *id ? put_reference(writer, at, field->type, id) : NULL;
	}
}

/* @id is 0 for a record. @rest is text that is already escaped. */
SPECIALISED void put_line(struct writer *writer, const struct schema *schema, uint32_t id,
			  const void *object, name_id rest)
{
	char *at = open_room(writer, 0);
	size_t spare = 0; /* the length of the unknown optional fields at the end */

	memcpy(at, schema->word, sizeof(schema->word));
	at += schema->word_len;
	if (id) {
		*at++ = '\t';
		at = number_put(at, id);
	}
	for_each_field(schema, i) {
		*at++ = '\t';

		char *end = put_field(writer, at, &schema->fields[i], object);

		if (end) {
			at = end;
			spare = 0;
		} else {
			*at++ = '-';
			spare += i >= schema->required ? strlen("\t-") : 0;
		}
	}
	at = unlikely(rest) ? put_slice(writer, at, catalog_name(writer->sink.cat, rest))
			    : at - spare;
	*at++ = '\n';
	close_room(writer, at);
	writer->records++;
}

static void define(struct writer *writer, enum field_type type, uint32_t id);

static inline void define_if_new(struct writer *writer, enum field_type type, uint32_t id)
{
	if (unlikely(!*segment_id(writer, type, id)))
		define(writer, type, id);
}

SPECIALISED void define_references(struct writer *writer, const struct schema *schema,
				   const void *object)
{
	for_each_field(schema, i) {
		const struct field *field = &schema->fields[i];
		const uint32_t *id = member_of(object, field);

		if (field->type >= FIELD_EVENT && *id)
			define_if_new(writer, field->type, *id);
	}
}

SPECIALISED void put_definition(struct writer *writer, enum field_type type, uint32_t id,
				const union definition *definition)
{
	struct numbering *numbering = &writer->numberings[definition_kind(type)];

	vec_push(&numbering->defined, id);
	numbering->in_segment.items[id] = (uint32_t)numbering->defined.len;
	put_line(writer, &definition_schemas[definition_kind(type)],
		 numbering->in_segment.items[id], definition, 0);
}

static void define_frame(struct writer *writer, frame_id id)
{
	union definition definition = { .frame = *catalog_frame(writer->sink.cat, id) };

	define_references(writer, &definition_schemas[definition_kind(FIELD_FRAME)], &definition);
	put_definition(writer, FIELD_FRAME, id, &definition);
}

/* The next stack mostly has the root of the last, whose text is then used again. */
static void define_stack(struct writer *writer, stack_id id)
{
	struct stack stack = catalog_stack(writer->sink.cat, id);
	size_t shared = shared_root(writer, stack);

	vec_reserve(&writer->last_ends, stack.depth);
	writer->last_frames.len = 0;

	char *start = buf_reserve(&writer->last_frames, (stack.depth + 1) * NUMBER_MAX_LEN);
	size_t *ends = writer->last_ends.items;
	char *end = start + (shared ? ends[shared - 1] : 0);

	for (size_t i = shared; i < stack.depth; i++) {
		const uint32_t *number = segment_id(writer, FIELD_FRAME, stack.frames[i]);

		if (unlikely(!*number))
			define_frame(writer, stack.frames[i]);
		end = number_put_in_list(end, *number);
		*end++ = ',';
		ends[i] = (size_t)(end - start);
	}
	writer->last_stack = stack;
	writer->last_frames.len = (size_t)(end - 1 - start);
	put_definition(writer, FIELD_STACK, id, &(union definition){ .stack = id });
}

static void define(struct writer *writer, enum field_type type, uint32_t id)
{
	const struct catalog *cat = writer->sink.cat;

	if (type == FIELD_STACK)
		define_stack(writer, id);
	else if (type == FIELD_FRAME)
		define_frame(writer, id);
	else if (type == FIELD_DSO)
		put_definition(writer, FIELD_DSO, id,
			       &(union definition){ .dso = *catalog_dso(cat, id) });
	else
		put_definition(writer, FIELD_EVENT, id,
			       &(union definition){ .event = *catalog_event(cat, id) });
}

static void end_segment(struct writer *writer)
{
	if (!writer->in_segment)
		return;
	output_printf(writer->out, "#end\trecords=%" PRIu64 "\tstatus=%s\n", writer->records,
		      writer->partial ? "partial" : "ok");
	writer->in_segment = writer->partial = false;
	writer->records = writer->last_stack.depth = 0;
	for (size_t kind = 0; kind < DEFINITION_KINDS; kind++) {
		struct numbering *numbering = &writer->numberings[kind];

		vec_for_each(&numbering->defined, id)
			numbering->in_segment.items[*id] = 0;
		numbering->defined.len = 0;
	}
}

static void start_segment(struct writer *writer, name_id origin)
{
	end_segment(writer);
	output_printf(writer->out, "\n" STREAM_MAGIC "%d", STREAM_VERSION);
	output_add(writer->out, catalog_name(writer->sink.cat, origin));
	output_printf(writer->out, "\n#tool\t%s\t%s\n", diag_tool(), PERFPIPE_VERSION);
	writer->started = writer->in_segment = true;
	writer->origin = origin;
}

SPECIALISED void put_as(struct writer *writer, enum record_kind kind, const struct record *rec)
{
	if (writer->form == WRITER_COMPACT)
		define_references(writer, &record_schemas[kind], rec);
	put_line(writer, &record_schemas[kind], 0, rec, rec->rest);
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct writer *writer = CONTAINER_OF(sink, struct writer, sink);

	if (unlikely(!writer->in_segment || rec->origin != writer->origin))
		start_segment(writer, rec->origin);
	if (unlikely(rec->kind == RECORD_OTHER)) {
		output_add(writer->out, catalog_name(sink->cat, rec->rest));
		output_add_byte(writer->out, '\n');
		writer->records++;
		return;
	}
	/* One by one, so that each of the common kinds gets code of its own. */
	if (rec->kind == RECORD_SAMPLE)
		put_as(writer, RECORD_SAMPLE, rec);
	else if (rec->kind == RECORD_LAUNCH)
		put_as(writer, RECORD_LAUNCH, rec);
	else if (rec->kind == RECORD_KERNEL)
		put_as(writer, RECORD_KERNEL, rec);
	else
		put_as(writer, rec->kind, rec);
	writer->partial |= rec->kind == RECORD_LOST;
	output_drain(writer->out);
}

struct writer *writer_new(struct catalog *cat, struct output *out, enum writer_form form)
{
	struct writer *writer = xmalloc(sizeof(*writer));

	*writer = (struct writer){ .sink = { .cat = cat, .put = put_record },
				   .out = out,
				   .form = form };
	return writer;
}

struct writer *writer_to_stdout(enum writer_form form)
{
	struct writer *writer =
		writer_new(catalog_new(), output_from_fd(STDOUT_FILENO, "stdout"), form);

	writer->owns_parts = true;
	return writer;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	if (writer->owns_parts) {
		/* A stage that fails still hands on what it had, with no #end after it. */
		output_flush(writer->out);
		output_free(writer->out);
		catalog_free(writer->sink.cat);
	}
	for (size_t kind = 0; kind < DEFINITION_KINDS; kind++) {
		vec_fini(&writer->numberings[kind].in_segment);
		vec_fini(&writer->numberings[kind].defined);
	}
	buf_fini(&writer->last_frames);
	vec_fini(&writer->last_ends);
	vec_fini(&writer->name_forms);
	free(writer);
}

struct sink *writer_sink(struct writer *writer)
{
	return &writer->sink;
}

void writer_restart(struct writer *writer)
{
	end_segment(writer);
	writer->name_forms.len = 0;
	writer->sink.origin = 0;
}

void writer_flush(struct writer *writer)
{
	output_flush(writer->out);
}

bool writer_finish(struct writer *writer, struct error *err)
{
	if (!writer->started)
		start_segment(writer, writer->sink.origin);
	end_segment(writer);
	return output_finish(writer->out, err);
}
