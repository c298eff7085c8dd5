#include "import/stacks/tracer_line.h"

#include <ctype.h>

#include "base/number.h"
#include "import/stacks/dialect.h"

#define SHORTEST_BARE_ADDRESS 6

struct slice tracer_take_word(struct slice *text)
{
	size_t len = 0;

	while (len < text->len && !isblank((unsigned char)text->ptr[len]))
		len++;

	struct slice word = slice_head(*text, len);

	*text = slice_trim(slice_skip(*text, len));
	return word;
}

struct slice tracer_last_word(struct slice text)
{
	size_t start = text.len;

	while (start && !isblank((unsigned char)text.ptr[start - 1]))
		start--;
	return slice_skip(text, start);
}

struct slice tracer_text_before(struct slice text, const char *stop)
{
	return slice_trim(slice_between(text.ptr, stop));
}

bool tracer_take_group(struct slice *text, char open, struct slice *inside)
{
	const char *start = slice_find_last(*text, open);

	if (!start || start == text->ptr || start[-1] != ' ' ||
	    !slice_ends_with(*text, open == '(' ? SLICE(")") : SLICE("]")))
		return false;
	*inside = slice_between(start + 1, slice_end(*text) - 1);
	*text = tracer_text_before(*text, start);
	return true;
}

static bool parse_address(struct slice word, uint64_t *address)
{
	if (slice_strip_prefix(&word, SLICE("[<")))
		slice_strip_suffix(&word, SLICE(">]"));
	return (slice_strip_prefix(&word, SLICE("0x")) || word.len >= SHORTEST_BARE_ADDRESS) &&
	       number_parse_hex(word, address);
}

/* Takes the frame's number, "#3" or "3", and its address off the start of @text. */
static uint64_t take_address(struct slice *text)
{
	struct slice rest = *text, word = tracer_take_word(&rest);
	uint64_t address, number;

	slice_strip_prefix(&word, SLICE("#"));
	if (rest.len && word.len < SHORTEST_BARE_ADDRESS && number_parse(word, &number))
		word = tracer_take_word(&rest);
	/* A function may be called "facade". */
	if (!parse_address(word, &address) ||
	    (!rest.len && word.len < 2 * sizeof(uint32_t) && !isdigit((unsigned char)word.ptr[0])))
		return 0;
	*text = rest;
	return address;
}

/* Takes "+0x1b" or "+27" off the end of @text. */
static uint64_t take_offset(struct slice *text)
{
	const char *plus = slice_find_last(*text, '+');
	struct slice digits = plus ? slice_between(plus + 1, slice_end(*text)) : SLICE("");
	uint64_t offset;

	if (slice_strip_prefix(&digits, SLICE("0x")) ? !number_parse_hex(digits, &offset)
						     : !number_parse(digits, &offset))
		return 0;
	*text = slice_between(text->ptr, plus);
	return offset;
}

struct slice tracer_unquote(struct slice name)
{
	struct slice inside = name;

	return slice_strip_prefix(&inside, SLICE("b'")) && slice_strip_suffix(&inside, SLICE("'"))
		       ? inside
		       : name;
}

/* Takes the binary off @text: "libc`read", "read+9 (/lib/libc.so.6)" or "read+0x9 [libc.so.6]". */
static struct slice take_binary(struct slice *text, bool is_dtrace, bool has_address)
{
	struct slice rest = *text, binary = SLICE("");

	if (is_dtrace && slice_find(rest, '`')) {
		slice_split(text, '`', &binary);
	} else if (tracer_take_group(&rest, '[', &binary)
			   ? !slice_find(binary, ' ')
			   : has_address && tracer_take_group(&rest, '(', &binary)) {
		take_offset(&binary);
		*text = rest;
	} else {
		binary.len = 0;
	}
	return slice_equal(binary, SLICE("unknown")) ? SLICE("") : binary;
}

frame_id tracer_parse_frame(struct catalog *cat, struct slice text, bool is_dtrace)
{
	struct frame frame = { 0 };

	text = tracer_unquote(text);
	if (slice_starts_with(text, SLICE("[Missed ")))
		return catalog_add_symbol(cat, text, FRAME_MARKER);
	frame.address = take_address(&text);

	struct slice binary = take_binary(&text, is_dtrace, frame.address);
	const char *source = slice_search(text, SLICE("@/"));

	/* With debug information, bpftrace prints "[inlined] mix@/src/kiln.c:4". */
	if (slice_strip_prefix(&text, SLICE("[inlined] ")))
		frame.flags = FRAME_INLINED;
	if (source) {
		struct slice file = slice_between(source + 1, slice_end(text));

		frame.line = dialect_strip_line(&file);
		frame.file = catalog_add_name(cat, file);
		text = slice_between(text.ptr, source);
	}
	text = tracer_unquote(text);
	frame.offset = take_offset(&text);
	if (slice_equal(text, SLICE("[unknown]")) ||
	    (slice_starts_with(text, SLICE("0x")) && parse_address(text, &frame.address)))
		text.len = 0;
	frame.symbol = catalog_add_name(cat, text);
	frame.dso = binary.len ? catalog_add_dso(cat, binary, SLICE("")) : 0;
	return catalog_add_frame(cat, &frame);
}
