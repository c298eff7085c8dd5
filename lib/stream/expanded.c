#include "stream/expanded.h"

#include "base/number.h"
#include "stream/escape.h"

#define UNKNOWN_SYMBOL "[unknown]"

char *expanded_put_flags(char *to, uint64_t flags)
{
	for (const char *letter = FRAME_FLAG_LETTERS; *letter && flags; letter++, flags >>= 1)
		if (flags & 1)
			*to++ = *letter;
	return to;
}

uint64_t expanded_parse_flags(struct slice letters)
{
	const struct slice known = SLICE(FRAME_FLAG_LETTERS);
	uint64_t flags = 0;

	for (size_t i = 0; i < letters.len; i++) {
		const char *letter = slice_find(known, letters.ptr[i]);

		if (letter)
			flags |= UINT64_C(1) << (letter - known.ptr);
	}
	return flags;
}

void expanded_add_event(struct buf *to, const struct catalog *cat, event_id event)
{
	struct slice name = catalog_event_name(cat, event), unit = catalog_event_unit(cat, event);
	struct slice kind = catalog_name(cat, catalog_event(cat, event)->kind_word);

	escape_add(to, name, "");
	buf_add_byte(to, '(');
	escape_add(to, unit, "(,");
	if (!slice_equal(kind, slice_of(event_kind_word(event_kind_derive(name, unit))))) {
		buf_add_byte(to, ',');
		escape_add(to, kind, "(,");
	}
	buf_add_byte(to, ')');
}

static struct slice take_part(struct slice *parts, char separator)
{
	struct slice part = SLICE("");

	slice_split(parts, separator, &part);
	return part;
}

static name_id decode_name(struct catalog *cat, struct slice text)
{
	SCOPED(buf) scratch = { 0 };

	return catalog_add_name(cat, escape_decode(text, &scratch));
}

bool expanded_parse_event(struct catalog *cat, struct slice field, event_id *event)
{
	const char *open = slice_find_last(field, '(');

	if (!open || !slice_strip_suffix(&field, SLICE(")")))
		return false;

	struct slice parts = slice_between(open + 1, slice_end(field));
	name_id unit = decode_name(cat, take_part(&parts, ','));

	*event = catalog_add_stated_event(cat, decode_name(cat, slice_between(field.ptr, open)),
					  unit, decode_name(cat, take_part(&parts, ',')));
	return true;
}

/* Whether a reader would take @symbol for an id, or for the lack of a symbol. */
static bool is_ambiguous(struct slice symbol, size_t depth)
{
	return (depth == 1 && strspn(symbol.ptr, "0123456789") == symbol.len) ||
	       slice_equal(symbol, SLICE(UNKNOWN_SYMBOL));
}

void expanded_add_symbols(struct buf *to, const struct catalog *cat, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		struct slice symbol =
			catalog_name(cat, catalog_frame(cat, stack.frames[i])->symbol);

		if (i)
			buf_add_byte(to, ';');
		if (!symbol.len) {
			symbol = SLICE(UNKNOWN_SYMBOL);
		} else if (is_ambiguous(symbol, stack.depth)) {
			buf_printf(to, "\\x%02x", (unsigned char)symbol.ptr[0]);
			symbol = slice_skip(symbol, 1);
		}
		escape_add(to, symbol, ";");
	}
}

static void add_name_part(struct buf *to, const struct catalog *cat, name_id name)
{
	buf_add_byte(to, ',');
	escape_add(to, catalog_name(cat, name), ",;");
}

static void add_number_part(struct buf *to, char *(*put)(char *, uint64_t), uint64_t value)
{
	char text[NUMBER_MAX_LEN];

	buf_add_byte(to, ',');
	if (value)
		buf_add(to, slice_between(text, put(text, value)));
}

void expanded_add_detail(struct buf *to, const struct catalog *cat, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(cat, stack.frames[i]);
		const struct dso *dso = catalog_dso(cat, frame->dso);
		char flags[sizeof(FRAME_FLAG_LETTERS)];

		if (i)
			buf_add_byte(to, ';');
		buf_add(to, slice_between(flags, expanded_put_flags(flags, frame->flags)));
		add_name_part(to, cat, dso->path);
		add_name_part(to, cat, dso->build_id);
		add_number_part(to, number_put_hex, frame->address);
		add_number_part(to, number_put_hex, frame->offset);
		add_name_part(to, cat, frame->file);
		add_number_part(to, number_put, frame->line);
	}
}

static uint64_t take_number(struct slice *parts, bool (*parse)(struct slice, uint64_t *))
{
	uint64_t value;

	return parse(take_part(parts, ','), &value) ? value : 0;
}

static frame_id parse_frame(struct catalog *cat, struct slice symbol, struct slice parts)
{
	struct frame frame = { .flags = expanded_parse_flags(take_part(&parts, ',')) };
	name_id path = decode_name(cat, take_part(&parts, ','));
	name_id build_id = decode_name(cat, take_part(&parts, ','));

	frame.dso = catalog_add_dso(cat, catalog_name(cat, path), catalog_name(cat, build_id));
	frame.address = take_number(&parts, number_parse_hex);
	frame.offset = take_number(&parts, number_parse_hex);
	frame.file = decode_name(cat, take_part(&parts, ','));
	frame.line = (uint32_t)take_number(&parts, number_parse);
	if (!slice_equal(symbol, SLICE(UNKNOWN_SYMBOL)))
		frame.symbol = decode_name(cat, symbol);
	return catalog_add_frame(cat, &frame);
}

static size_t count_frames(struct slice field)
{
	struct slice frame;
	size_t count = 0;

	while (slice_split(&field, ';', &frame))
		count++;
	return count;
}

bool expanded_parse_stack(struct catalog *cat, struct slice symbols, struct slice detail,
			  stack_id *stack)
{
	size_t depth = count_frames(symbols);

	if (depth > STACK_MAX_DEPTH)
		return false;
	if (count_frames(detail) != depth)
		detail = SLICE("");

	AUTO_FREE frame_id *frames = xmalloc(depth * sizeof(*frames));

	for (size_t i = 0; i < depth; i++)
		frames[i] = parse_frame(cat, take_part(&symbols, ';'), take_part(&detail, ';'));
	*stack = catalog_add_stack(cat, frames, depth);
	return true;
}
