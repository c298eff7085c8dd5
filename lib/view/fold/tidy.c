#include "view/fold/tidy.h"

#include <ctype.h>

/* "Lorg/example/Ledger;::post", and not V8's "LazyCompile:*post /srv/ledger.js". */
static bool is_jvm_descriptor(struct slice symbol)
{
	size_t i = 1;

	if (!slice_starts_with(symbol, SLICE("L")))
		return false;
	while (i < symbol.len && (isalnum((unsigned char)symbol.ptr[i]) || symbol.ptr[i] == '_'))
		i++;
	return i < symbol.len && symbol.ptr[i] == '/';
}

/* The length of the parenthesised group that @text starts with, or all of it if left open. */
static size_t group_length(struct slice text)
{
	size_t depth = 0;

	for (size_t i = 0; i < text.len; i++) {
		depth += text.ptr[i] == '(';
		if (text.ptr[i] == ')' && !--depth)
			return i + 1;
	}
	return text.len;
}

/* Whether the group that @rest starts with belongs to the name, given what is @before it. */
static bool group_is_name(struct slice before, struct slice rest)
{
	return !before.len || slice_ends_with(before, SLICE(".")) || /* Go: "http.(*Client).Do" */
	       slice_ends_with(before, SLICE("operator")) ||
	       slice_ends_with(before, SLICE("decltype ")) ||
	       slice_starts_with(rest, SLICE("(anonymous namespace)"));
}

/* The length of the punctuation that must not be taken for brackets: "operator<<", "->". */
static size_t operator_length(struct slice before, struct slice rest)
{
	size_t len = 0;

	if (!slice_ends_with(before, SLICE("operator")))
		return slice_starts_with(rest, SLICE("->")) ? 2 : 0;
	while (len < rest.len && rest.ptr[len] && strchr("<=>-", rest.ptr[len]))
		len++;
	return len;
}

static void add_unquoted(struct buf *to, struct slice text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.ptr[i] != '"' && text.ptr[i] != '\'')
			buf_add_byte(to, text.ptr[i]);
}

void tidy_symbol(struct slice symbol, struct buf *to)
{
	struct slice rest = slice_skip(symbol, is_jvm_descriptor(symbol));
	size_t start = to->len;
	size_t brackets = 0;

	while (rest.len) {
		struct slice before = slice_between(symbol.ptr, rest.ptr);
		size_t len = operator_length(before, rest);
		char byte = rest.ptr[0];

		if (byte == '(' && !brackets && !group_is_name(before, rest)) {
			/* A lambda is named after its function: "run(int) const::{lambda()#1}". */
			rest = slice_skip(rest, group_length(rest));
			slice_strip_prefix(&rest, SLICE(" const"));
			if (!slice_starts_with(rest, SLICE("::")))
				break;
			continue;
		}
		if (!len) {
			len = byte == '(' ? group_length(rest) : 1;
			brackets += byte == '<' || byte == '{' || byte == '[';
			brackets -= brackets && (byte == '>' || byte == '}' || byte == ']');
		}
		add_unquoted(to, slice_head(rest, len));
		rest = slice_skip(rest, len);
	}
	if (to->len == start)
		buf_add(to, symbol);
}
