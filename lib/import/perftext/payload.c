#include "import/perftext/payload.h"

#include <ctype.h>

#include "base/number.h"
#include "import/perftext/header.h"

#define ADDRESS_WIDTH 16

static const char *const trailer_starts[] = {
	" ABI:", " ilen: ", " insn: ", "\t IPC: ", " => ", "\t\t", "      BPF output: ",
};

/* What follows the two ends of a branch. */
static const char *const branch_flags[] = { "/P/-/", "/M/-/", "/-/-/", "/PN/", "/MN/", "/P/X/" };

static bool is_address_field(struct slice field)
{
	uint64_t address;

	return field.len == ADDRESS_WIDTH && isxdigit((unsigned char)field.ptr[field.len - 1]) &&
	       number_parse_hex(slice_trim(field), &address);
}

/* Removes a final " 4K" or " N/A". */
static bool strip_page_size(struct slice *text)
{
	const char *space = slice_find_last(*text, ' ');

	if (!space)
		return false;

	struct slice word = slice_between(space + 1, slice_end(*text));
	uint64_t bytes;

	if (!slice_equal(word, SLICE("N/A")) &&
	    !(word.len > 1 && word.len <= 5 && isupper((unsigned char)word.ptr[word.len - 1]) &&
	      number_parse_size(word, &bytes)))
		return false;
	*text = slice_between(text->ptr, space);
	return true;
}

/* The flags of the first branch in @text, or NULL. */
static const char *find_branch_flags(struct slice text)
{
	const char *first = NULL;

	for (size_t i = 0; i < ARRAY_LEN(branch_flags); i++) {
		const char *found = slice_search(text, slice_of(branch_flags[i]));

		if (found && (!first || found < first))
			first = found;
	}
	return first;
}

/* Where the first path in @text ends, or NULL. */
static const char *find_path_end(struct slice text)
{
	size_t depth = 0;

	for (size_t i = 1; i + 1 < text.len; i++) {
		bool opens = text.ptr[i - 1] == ' ' &&
			     (text.ptr[i + 1] == '/' || text.ptr[i + 1] == '[');

		depth += text.ptr[i] == '(' && (depth || opens);
		if (text.ptr[i] == ')' && depth && !--depth)
			return text.ptr + i + 1;
	}
	return NULL;
}

/* Where the frame's symbol ends, or NULL if the first end in @text is that of a branch's. */
static const char *find_symbol_end(struct slice text)
{
	const struct slice unknown = SLICE("[unknown]");
	const char *end = slice_search(text, SLICE("+0x"));
	const char *word = slice_search(end ? slice_between(text.ptr, end) : text, unknown);

	if (word)
		end = word + unknown.len;
	else if (end)
		for (end += strlen("+0x"); end < slice_end(text) && isxdigit((unsigned char)*end);
		     end++)
			;
	return end && end < slice_end(text) && *end != '/' ? end : NULL;
}

/* @text up to its first branch, if that can be found. -F brstacksym puts no space before it. */
static struct slice without_branches(struct slice text)
{
	const char *flags = find_branch_flags(text);

	if (!flags)
		return text;

	struct slice before = slice_between(text.ptr, flags);
	const char *end = find_path_end(before);

	if (!end)
		end = slice_search(before, SLICE(" 0x"));
	if (!end)
		end = find_symbol_end(before);
	return end ? slice_between(text.ptr, end) : text;
}

struct slice payload_without_trailers(struct slice text)
{
	/* No trailer ends so but the instructions per cycle and a branch's target. */
	if (slice_ends_with(text, SLICE(")")) && !slice_find(text, '\t') && !slice_find(text, '='))
		return text;
	for (size_t i = 0; i < ARRAY_LEN(trailer_starts); i++) {
		const char *found = slice_search(text, slice_of(trailer_starts[i]));

		if (found)
			text = slice_between(text.ptr, found);
	}
	text = without_branches(text);
	for (int i = 0; i < 2; i++)
		strip_page_size(&text);

	/* The physical address has no space of its own before it, but the frame's address has. */
	if (text.len > ADDRESS_WIDTH && text.ptr[text.len - ADDRESS_WIDTH - 1] != ' ' &&
	    text.ptr[text.len - ADDRESS_WIDTH] == ' ' &&
	    is_address_field(slice_skip(text, text.len - ADDRESS_WIDTH)))
		text.len -= ADDRESS_WIDTH;
	return text;
}

bool payload_is_trailer(struct slice line)
{
	if (slice_starts_with(line, SLICE("\t")))
		return slice_starts_with(line, SLICE("\t IPC: ")) ||
		       slice_starts_with(line, SLICE("\t\t")) ||
		       slice_equal(line, SLICE("\ttracing data:")); /* simpleperf's */
	if (find_branch_flags(line))
		return true;

	struct slice rest = payload_without_trailers(line);

	return slice_starts_with(line, SLICE(" ")) &&
	       (!slice_trim(rest).len || is_address_field(rest));
}

/* Whether " %16x" ends at @end of @text. */
static bool address_ends_at(struct slice text, size_t end)
{
	return end > ADDRESS_WIDTH && text.ptr[end - ADDRESS_WIDTH - 1] == ' ' &&
	       is_address_field((struct slice){ text.ptr + end - ADDRESS_WIDTH, ADDRESS_WIDTH });
}

/* The last " %16x" in @text and all after it. The data address and the weight come earlier. */
static struct slice from_last_address(struct slice text)
{
	for (size_t end = text.len; end > ADDRESS_WIDTH;) {
		if (address_ends_at(text, end))
			return slice_skip(text, end - ADDRESS_WIDTH);

		const char *space = slice_find_last(slice_head(text, end), ' ');

		end = space ? (size_t)(space - text.ptr) : 0;
	}
	return SLICE("");
}

/* A tracepoint's text may hold a kernel pointer too: "work struct ffff8881 function flush". */
static bool is_pointer_in_prose(struct slice payload, struct slice text,
				const struct frame_text *frame)
{
	return text.ptr[0] != ' ' && text.ptr > payload.ptr + 2 && frame->shape == SHAPE_BARE &&
	       !frame->has_offset && slice_find(frame->symbol, ' ');
}

enum payload_match payload_find_frame(struct slice payload, struct frame_text *frame)
{
	struct slice all = payload_without_trailers(payload);
	struct slice text = from_last_address(all);

	if (header_is_within(payload))
		return PAYLOAD_BROKEN;
	if (!text.len) {
		/* Text whose spaces were squeezed has only its path to show for being a frame. */
		bool is_frame = frame_text_parse(all, frame) && frame->shape == SHAPE_WITH_PATH;

		return is_frame ? PAYLOAD_FRAME : PAYLOAD_NO_FRAME;
	}
	/* The data address stands one column before where a frame would, and its source has '|'. */
	if ((text.ptr == payload.ptr + 1 && text.len == ADDRESS_WIDTH) ||
	    slice_starts_with(slice_skip(text, ADDRESS_WIDTH), SLICE(" |")))
		return PAYLOAD_NO_FRAME;
	if (!frame_text_parse(text, frame) ||
	    (frame->shape == SHAPE_BARE && find_branch_flags(text)))
		return PAYLOAD_BROKEN;
	return is_pointer_in_prose(payload, text, frame) ? PAYLOAD_NO_FRAME : PAYLOAD_FRAME;
}

bool payload_find_id(struct slice payload, int64_t *id)
{
	struct slice word;
	uint64_t number;

	while (slice_split(&payload, ' ', &word)) {
		if (!slice_strip_prefix(&word, SLICE("id=")))
			continue;
		if (!(slice_strip_prefix(&word, SLICE("0x")) ? number_parse_hex(word, &number)
							     : number_parse(word, &number)) ||
		    number > UINT32_MAX)
			return false;
		*id = (int64_t)number;
		return true;
	}
	return false;
}
