#include "view/fold/tidy.h"

#include <ctype.h>

#include "base/number.h"

#define RUST_HASH_DIGITS 16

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

/* Removes the "::h0123456789abcdef" that ends a name of rustc's legacy mangling, and LLVM's id. */
static bool strip_rust_hash(struct slice *symbol)
{
	const char *suffix =
		slice_find(*symbol, '.') ? slice_search(*symbol, SLICE(".llvm.")) : NULL;
	struct slice name = suffix ? slice_between(symbol->ptr, suffix) : *symbol;
	uint64_t hash;

	slice_strip_suffix(&name, SLICE(" ("));
	if (name.len < RUST_HASH_DIGITS ||
	    !number_parse_hex(slice_skip(name, name.len - RUST_HASH_DIGITS), &hash))
		return false;
	name.len -= RUST_HASH_DIGITS;
	if (!slice_strip_suffix(&name, SLICE("::h")))
		return false;
	*symbol = name;
	return true;
}

/* Takes an escape of that mangling, such as "$LT$" or "$u7b$", off @rest. Returns its byte, or 0.
 */
static char take_rust_escape(struct slice *rest)
{
	static const struct {
		const char *code;
		char byte;
	} escapes[] = { { "$LT$", '<' }, { "$GT$", '>' }, { "$LP$", '(' }, { "$RP$", ')' },
			{ "$RF$", '&' }, { "$BP$", '*' }, { "$SP$", '@' }, { "$C$", ',' } };
	const size_t hex_len = strlen("$u7b$");
	uint64_t code;

	for (size_t i = 0; i < ARRAY_LEN(escapes); i++)
		if (slice_strip_prefix(rest, slice_of(escapes[i].code)))
			return escapes[i].byte;
	if (rest->len < hex_len || rest->ptr[hex_len - 1] != '$' ||
	    !slice_starts_with(*rest, SLICE("$u")) ||
	    !number_parse_hex((struct slice){ rest->ptr + 2, 2 }, &code) || !isprint((int)code))
		return '\0';
	*rest = slice_skip(*rest, hex_len);
	return (char)code;
}

/*
 * A legacy Rust name is a valid C++ one, so a demangler for C++ alone gets halfway: it leaves the
 * escapes and the hash. Appends the finished name, or returns false if @symbol is no such name.
 */
static bool finish_rust_name(struct slice symbol, struct buf *to)
{
	bool has_escapes = slice_find(symbol, '$');

	if (!strip_rust_hash(&symbol) && !(has_escapes && (slice_search(symbol, SLICE("$LT$")) ||
							   slice_search(symbol, SLICE("$u7b$")))))
		return false;
	if (slice_starts_with(symbol, SLICE("_$")))
		symbol = slice_skip(symbol, 1);
	while (symbol.len) {
		char byte = take_rust_escape(&symbol);

		if (byte) {
			buf_add_byte(to, byte);
		} else if (has_escapes && slice_strip_prefix(&symbol, SLICE(".."))) {
			buf_add(to, SLICE("::"));
		} else {
			buf_add_byte(to, symbol.ptr[0]);
			symbol = slice_skip(symbol, 1);
		}
	}
	return true;
}

static void shorten(struct slice symbol, struct buf *to)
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

void tidy_symbol(struct slice symbol, struct buf *to)
{
	SCOPED(buf) rust = { 0 };

	shorten(finish_rust_name(symbol, &rust) && rust.len ? buf_slice(&rust) : symbol, to);
}
