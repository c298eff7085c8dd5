#include "stream/escape.h"

#include "base/number.h"

/* The bytes that have a letter of their own, and those letters. */
static const char named_bytes[] = "\\\t\n\r";
static const char named_letters[] = "\\tnr";

static bool is_special(char byte)
{
	return (unsigned char)byte < ' ' || byte == '\\' || byte == 0x7f;
}

bool escape_needed(struct slice text)
{
	bool needed = slice_equal(text, SLICE("-"));

	for (size_t i = 0; i < text.len; i++)
		needed |= is_special(text.ptr[i]);
	return needed;
}

static bool has_any(struct slice text, const char *bytes)
{
	for (; *bytes; bytes++)
		if (slice_find(text, *bytes))
			return true;
	return false;
}

void escape_add(struct buf *to, struct slice text, const char *separators)
{
	bool means_unknown = slice_equal(text, SLICE("-"));

	if (likely(!escape_needed(text) && !has_any(text, separators))) {
		buf_add(to, text);
		return;
	}
	for (size_t i = 0; i < text.len; i++) {
		char byte = text.ptr[i];

		if (!is_special(byte) && !means_unknown && !strchr(separators, byte)) {
			buf_add_byte(to, byte);
			continue;
		}

		const char *named = byte ? strchr(named_bytes, byte) : NULL;

		if (named)
			buf_printf(to, "\\%c", named_letters[named - named_bytes]);
		else
			buf_printf(to, "\\x%02x", (unsigned char)byte);
	}
}

/* Takes what follows a backslash off @rest. A backslash that starts no escape stands for itself. */
static char take_escape(struct slice *rest)
{
	const char *named = rest->len && rest->ptr[0] ? strchr(named_letters, rest->ptr[0]) : NULL;
	uint64_t code;

	if (named) {
		*rest = slice_skip(*rest, 1);
		return named_bytes[named - named_letters];
	}
	if (rest->len >= 3 && rest->ptr[0] == 'x' &&
	    number_parse_hex((struct slice){ rest->ptr + 1, 2 }, &code)) {
		*rest = slice_skip(*rest, 3);
		return (char)code;
	}
	return '\\';
}

struct slice escape_decode(struct slice field, struct buf *scratch)
{
	struct slice plain;

	if (slice_equal(field, SLICE("-")))
		return SLICE("");
	if (likely(!slice_find(field, '\\')))
		return field;

	scratch->len = 0;
	while (slice_split(&field, '\\', &plain)) {
		buf_add(scratch, plain);
		if (field.ptr)
			buf_add_byte(scratch, take_escape(&field));
	}
	return buf_slice(scratch);
}
