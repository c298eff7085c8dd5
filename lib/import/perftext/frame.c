#include "import/perftext/frame.h"

#include "base/number.h"
#include "import/perftext/header.h"

#define LOWEST_CODE_ADDRESS 0x1000
#define KERNEL_SPACE_START UINT64_C(0xff00000000000000)

struct known_binary {
	dso_id dso;
	uint32_t flags; /* of its frames */
};

/* Removes a final "+0x1b" from @text. */
static bool strip_offset(struct slice *text, uint64_t *offset)
{
	size_t len = text->len;

	while (len && isxdigit((unsigned char)text->ptr[len - 1]))
		len--;

	struct slice before = slice_head(*text, len);

	if (!slice_strip_suffix(&before, SLICE("+0x")) ||
	    !number_parse_hex(slice_skip(*text, len), offset))
		return false;
	*text = before;
	return true;
}

/* The " (" that follows an offset or "[unknown]", where a symbol must end; or NULL. */
static const char *find_path_after_symbol(struct slice text)
{
	const char *found = NULL;
	const char *open;
	uint64_t offset;

	for (struct slice rest = text; (open = slice_find(rest, '('));
	     rest = slice_between(open + 1, slice_end(text))) {
		struct slice symbol = slice_between(text.ptr, open);

		if ((!slice_strip_suffix(&symbol, SLICE(" ")) &&
		     !slice_strip_suffix(&symbol, SLICE("\t"))) ||
		    (!slice_equal(slice_trim(symbol), SLICE("[unknown]")) &&
		     !strip_offset(&symbol, &offset)))
			continue;
		found = open - 1;
		if (open + 1 < slice_end(text) && (open[1] == '/' || open[1] == '['))
			break;
	}
	return found;
}

static bool starts_like_path(struct slice text)
{
	return text.len && slice_find(SLICE("/[."), text.ptr[0]);
}

/* The " (" that the final ')' of @text closes, or NULL. */
static const char *find_balanced_group(struct slice text)
{
	size_t depth = 0;

	for (size_t i = text.len; i-- > 1;) {
		depth += text.ptr[i] == ')';
		if (text.ptr[i] == '(' && !--depth)
			return isblank((unsigned char)text.ptr[i - 1]) ? text.ptr + i - 1 : NULL;
	}
	return NULL;
}

/* Where the path starts in @text, which ends in ')' and has no offset to go by; or NULL. */
static const char *guess_path(struct slice text, enum frame_shape *shape)
{
	const char *group = find_balanced_group(text);
	struct slice inside = group ? slice_between(group + 2, slice_end(text)) : SLICE("");
	const char *unbalanced = slice_search(text, SLICE(" (/"));

	*shape = SHAPE_WITH_PATH;
	if (starts_like_path(inside))
		return group;
	if (unbalanced)
		return unbalanced;
	/* "(a.out)" and "(bpf_prog_3f9a)" are binaries; "(int, char)" and "(x.py:3)" are not. */
	*shape = SHAPE_EITHER;
	if (slice_find(inside, ' ') || slice_find(inside, ':'))
		return NULL;
	return group;
}

/* Splits @text, which is all that follows the address, into the symbol and the path. */
static bool split_path(struct slice text, struct frame_text *frame)
{
	const char *open = find_path_after_symbol(text);

	frame->symbol = text;
	frame->shape = SHAPE_WITH_PATH;
	if (!slice_ends_with(text, SLICE(")"))) {
		frame->shape = SHAPE_BARE;
		return !open && !slice_search(text, SLICE(" (/"));
	}
	if (!open)
		open = guess_path(text, &frame->shape);
	if (open) {
		frame->symbol = slice_between(text.ptr, open);
		frame->path = slice_between(open + 2, slice_end(text) - 1);
	}
	return true;
}

static struct slice first_word(struct slice text)
{
	size_t len = 0;

	while (len < text.len && !isblank((unsigned char)text.ptr[len]))
		len++;
	return slice_head(text, len);
}

/* Takes the space or tab after the address, and the offset, off what split_path() left. */
static void trim_symbol(struct frame_text *frame)
{
	struct slice *symbol = &frame->symbol;

	if (slice_equal(*symbol, SLICE(" "))) {
		frame->has_blank_name = true;
		return;
	}
	*symbol = slice_skip(*symbol, symbol->len > 0);
	frame->has_offset = strip_offset(symbol, &frame->offset);
	frame->has_blank_name = frame->has_offset && !symbol->len;
	if (slice_equal(*symbol, SLICE("[unknown]")))
		symbol->len = 0;
}

bool frame_text_parse(struct slice text, struct frame_text *frame)
{
	struct slice rest = slice_trim(text);
	struct slice address = first_word(rest);
	uint64_t offset_in_binary;

	*frame = (struct frame_text){ .path = SLICE("") };
	if (!number_parse_hex(address, &frame->address) ||
	    !split_path(slice_skip(rest, address.len), frame) || header_is_within(text))
		return false;

	trim_symbol(frame);
	strip_offset(&frame->path, &offset_in_binary);
	frame->is_inlined = slice_equal(frame->path, SLICE("inlined"));
	if (frame->is_inlined)
		frame->shape = SHAPE_EITHER;
	if (frame->is_inlined || slice_equal(frame->path, SLICE("[unknown]")))
		frame->path.len = 0;
	return true;
}

bool frame_text_parse_line(struct slice line, struct frame_text *frame)
{
	bool is_indented = frame_text_is_indented(line);

	if ((!is_indented && !slice_starts_with(line, SLICE(" "))) ||
	    !frame_text_parse(line, frame))
		return false;
	if (frame->shape == SHAPE_WITH_PATH || frame->is_inlined)
		return true;
	/* perf ends no frame with a space: that is a header, joined to a line that was cut. */
	if (slice_ends_with(line, SLICE(" ")) && !frame->has_offset && frame->shape == SHAPE_BARE)
		return false;
	return is_indented;
}

bool frame_text_parse_pasted(struct slice line, struct frame_text *frame)
{
	struct slice address = first_word(slice_trim(line));
	uint64_t decimal;

	if (!frame_text_parse(line, frame))
		return false;
	if (frame->shape == SHAPE_WITH_PATH || frame->is_inlined || frame->has_offset)
		return true;
	/* With only a name after it, the address must not pass for a word or a message's number. */
	return frame->address >= LOWEST_CODE_ADDRESS && !slice_ends_with(line, SLICE(" ")) &&
	       !(number_parse(address, &decimal) && slice_find(frame->symbol, ' ') &&
		 !slice_search(frame->symbol, SLICE("::")));
}

bool frame_text_is_complete(const struct frame_text *frame)
{
	size_t depth = 0;

	for (size_t i = 0; i < frame->path.len; i++)
		depth += (size_t)(frame->path.ptr[i] == '(') - (frame->path.ptr[i] == ')');
	return frame->is_inlined || (frame->shape == SHAPE_WITH_PATH && !depth);
}

static bool is_kernel_image(struct slice name)
{
	return slice_starts_with(name, SLICE("vmlinux")) || slice_ends_with(name, SLICE(".ko")) ||
	       slice_search(name, SLICE(".ko."));
}

/* "[kernel.kallsyms]" or "[nf_conntrack]", and not the kernel's names for parts of a process. */
static bool is_kernel_area(struct slice path)
{
	static const char *const user_areas[] = { "[vdso",    "[vsyscall", "[vvar", "[stack",
						  "[heap",    "[anon",	   "[JIT]", "[uprobes",
						  "[sigpage", "[vectors" };

	for (size_t i = 0; i < ARRAY_LEN(user_areas); i++)
		if (slice_starts_with(path, slice_of(user_areas[i])))
			return false;
	return slice_starts_with(path, SLICE("["));
}

static bool is_jit(struct slice path)
{
	struct slice name = slice_basename(path);

	return (slice_starts_with(name, SLICE("perf-")) && slice_ends_with(name, SLICE(".map"))) ||
	       (slice_starts_with(name, SLICE("jitted-")) && slice_ends_with(name, SLICE(".so"))) ||
	       slice_starts_with(path, SLICE("[JIT]"));
}

static struct known_binary find_binary(struct frame_binaries *binaries, struct slice path,
				       struct catalog *cat)
{
	uint32_t number = intern_add(&binaries->paths, path);

	if (number == binaries->list.len) {
		struct known_binary binary = { .dso = catalog_add_dso(cat, path, SLICE("")) };

		if (is_kernel_image(slice_basename(path)) || is_kernel_area(path))
			binary.flags = FRAME_KERNEL;
		else if (is_jit(path))
			binary.flags = FRAME_JIT;
		vec_push(&binaries->list, binary);
	}
	return binaries->list.items[number];
}

void frame_binaries_fini(struct frame_binaries *binaries)
{
	intern_fini(&binaries->paths);
	vec_fini(&binaries->list);
}

struct frame frame_text_resolve(const struct frame_text *text, name_id symbol,
				struct frame_binaries *binaries, struct catalog *cat)
{
	struct known_binary binary = { 0 };

	if (text->path.len)
		binary = find_binary(binaries, text->path, cat);

	struct frame frame = { .address = text->address,
			       .offset = text->offset,
			       .symbol = symbol,
			       .dso = binary.dso,
			       .flags = binary.flags | (text->is_inlined ? FRAME_INLINED : 0) };

	if (text->has_blank_name)
		frame.flags |= FRAME_AS_WRITTEN;
	/* BPF programs have a path of any shape. With no name at all, the address may be junk. */
	if (text->address >= KERNEL_SPACE_START && (frame.symbol || frame.dso) &&
	    !slice_equal(text->path, SLICE("[vsyscall]")))
		frame.flags |= FRAME_KERNEL;
	return frame;
}

bool source_text_parse(struct slice line, struct source_text *source)
{
	uint64_t number;

	*source = (struct source_text){ .file = SLICE("") };
	if (!slice_strip_prefix(&line, SLICE("  ")) || !line.len || line.ptr[0] == ' ')
		return false;
	line = slice_trim(line);
	source->is_inlined = slice_strip_suffix(&line, SLICE(" (inlined)"));

	const char *discriminator = slice_search(line, SLICE(" (discriminator "));

	if (discriminator)
		line = slice_between(line.ptr, discriminator);
	if (slice_strip_suffix(&line, SLICE("]"))) {
		const char *open = slice_find_last(line, '[');

		return open && number_parse_hex(slice_between(open + 1, slice_end(line)), &number);
	}

	const char *colon = slice_find_last(line, ':');

	if (!colon)
		return false;

	struct slice digits = slice_between(colon + 1, slice_end(line));

	source->file = slice_between(line.ptr, colon);
	if (slice_equal(digits, SLICE("?")))
		return true;
	if (!number_parse(digits, &number) || number > UINT32_MAX)
		return false;
	source->line = (uint32_t)number;
	return true;
}

frame_id source_text_add(const struct source_text *source, frame_id frame, struct catalog *cat)
{
	struct frame located = *catalog_frame(cat, frame);

	located.file = catalog_add_name(cat, source->file);
	located.line = source->line;
	if (source->is_inlined)
		located.flags |= FRAME_INLINED;
	return catalog_add_frame(cat, &located);
}
