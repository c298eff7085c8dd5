#include "view/escape.h"

#include "base/utf8.h"

/* The length of the character that starts @text, or 0 if none does. */
static size_t character_length(struct slice text)
{
	uint32_t code;

	return (unsigned char)*text.ptr < 0x80 ? 1 : utf8_decode(text, &code);
}

typedef void character_writer(struct buf *to, struct slice character);

static inline void escape(struct buf *to, struct slice text, character_writer *add)
{
	while (text.len) {
		size_t length = character_length(text);

		if (likely(length)) {
			add(to, slice_head(text, length));
		} else {
			add(to, SLICE("\\"));
			buf_printf(to, "x%02x", (unsigned char)*text.ptr);
		}
		text = slice_skip(text, MAX(length, 1));
	}
}

static void add_json_character(struct buf *to, struct slice character)
{
	unsigned char byte = (unsigned char)*character.ptr;

	if (byte == '"' || byte == '\\')
		buf_add_byte(to, '\\');
	if (byte == '<')
		buf_add(to, SLICE("\\u003c"));
	else if (byte < ' ' || byte == 0x7f)
		buf_printf(to, "\\u%04x", byte);
	else if (byte < 0x80)
		buf_add_byte(to, (char)byte);
	else
		buf_add(to, character);
}

void escape_json(struct buf *to, struct slice text)
{
	buf_add_byte(to, '"');
	escape(to, text, add_json_character);
	buf_add_byte(to, '"');
}

void json_text(struct output *out, const char *before, struct slice text)
{
	buf_add(&out->buf, slice_of(before));
	escape_json(&out->buf, text);
	output_drain(out);
}

static void add_xml_character(struct buf *to, struct slice character)
{
	unsigned char byte = (unsigned char)*character.ptr;

	if (byte < ' ' || slice_equal(character, SLICE("\xef\xbf\xbe")) ||
	    slice_equal(character, SLICE("\xef\xbf\xbf"))) {
		for (size_t i = 0; i < character.len; i++)
			buf_printf(to, "\\x%02x", (unsigned char)character.ptr[i]);
	} else if (byte == '<') {
		buf_add(to, SLICE("&lt;"));
	} else if (byte == '>') {
		buf_add(to, SLICE("&gt;"));
	} else if (byte == '&') {
		buf_add(to, SLICE("&amp;"));
	} else if (byte == '"') {
		buf_add(to, SLICE("&quot;"));
	} else {
		buf_add(to, character);
	}
}

void escape_xml(struct buf *to, struct slice text)
{
	escape(to, text, add_xml_character);
}

size_t text_length(struct slice text)
{
	size_t count = 0;

	for (; text.len; count++)
		text = slice_skip(text, character_length(text) ?: 1);
	return count;
}

struct slice text_head(struct slice text, size_t count)
{
	struct slice rest = text;

	for (; rest.len && count; count--)
		rest = slice_skip(rest, character_length(rest) ?: 1);
	return slice_between(text.ptr, rest.ptr);
}

void text_add_shortened(struct buf *to, struct slice text, size_t count)
{
	struct slice head = text_head(text, count);

	buf_add(to, head);
	if (head.len < text.len)
		buf_add(to, SLICE("..."));
}
