#include "import/stacks/pyspy.h"

#include <limits.h>

#include "base/number.h"

static bool is_library(struct slice file)
{
	struct slice base = slice_basename(file);

	return slice_ends_with(base, SLICE(".so")) || slice_search(base, SLICE(".so.")) ||
	       slice_equal(base, SLICE("?")) || slice_equal(base, SLICE("[vdso]"));
}

static bool is_compiled_source(struct slice file)
{
	static const char *const endings[] = { ".c",   ".h",   ".cc", ".cpp", ".cxx",
					       ".hpp", ".tcc", ".cu", ".rs",  ".S" };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (slice_ends_with(file, slice_of(endings[i])))
			return true;
	return false;
}

static bool is_interpreter(struct slice file)
{
	return slice_starts_with(slice_basename(file), SLICE("python")) &&
	       !slice_ends_with(file, SLICE(".py"));
}

frame_id pyspy_frame(struct catalog *cat, struct slice name, struct slice file, uint32_t line)
{
	struct frame frame = { .line = line };
	struct slice digits = name;

	if (!line && (is_library(file) || is_interpreter(file))) {
		if (!slice_equal(file, SLICE("?")))
			frame.dso = catalog_add_dso(cat, file, SLICE(""));
		if (slice_strip_prefix(&digits, SLICE("0x")) &&
		    number_parse_hex(digits, &frame.address))
			name = SLICE("");
	} else {
		frame.file = catalog_add_name(cat, file);
		frame.flags = is_compiled_source(file) ? 0 : FRAME_PYTHON;
	}
	frame.symbol = catalog_add_name(cat, name);
	return catalog_add_frame(cat, &frame);
}

/* The " (" that the last ')' of @text closes. Both a name and a path can hold parentheses. */
static const char *find_place(struct slice text)
{
	size_t depth = 0;

	if (!slice_ends_with(text, SLICE(")")))
		return NULL;
	for (size_t i = text.len - 1; i > 0; i--) {
		if (text.ptr[i] == ')')
			depth++;
		else if (text.ptr[i] == '(' && !--depth && text.ptr[i - 1] == ' ')
			return text.ptr + i - 1;
	}
	return slice_search(text, SLICE(" ("));
}

frame_id pyspy_frame_from_text(struct catalog *cat, struct slice text)
{
	const char *open = find_place(text);

	if (!open)
		return dialect_plain_frame(cat, text);

	struct slice file = slice_between(open + 2, slice_end(text) - 1);
	uint32_t line = dialect_strip_line(&file);

	return pyspy_frame(cat, slice_between(text.ptr, open), file, line);
}

frame_id pyspy_no_frame(struct catalog *cat)
{
	return catalog_add_symbol(cat, SLICE("[no Python frame]"), FRAME_MARKER);
}

/* Takes 'process PID:"' off @text. */
static bool strip_process(struct slice *text, int64_t *pid)
{
	struct slice rest = *text;
	struct slice digits;

	if (!slice_strip_prefix(&rest, SLICE("process ")) || !slice_split(&rest, ':', &digits) ||
	    !dialect_parse_id(digits, pid) || !slice_strip_prefix(&rest, SLICE("\"")))
		return false;
	*text = rest;
	return true;
}

/* Takes "thread (ID)" off @text. Where py-spy has no tid, ID is the pthread_t in hexadecimal. */
static bool strip_thread(struct slice *text, int64_t *tid)
{
	struct slice rest = *text;
	struct slice id;

	*tid = UNKNOWN;
	if (!slice_strip_prefix(&rest, SLICE("thread (")) || !slice_split(&rest, ')', &id) ||
	    !rest.ptr || !(slice_starts_with(id, SLICE("0x")) || dialect_parse_id(id, tid)))
		return false;
	*text = rest;
	return true;
}

bool pyspy_take_owner(struct draft *draft, struct slice name)
{
	struct sample *sample = &draft->sample;
	struct slice program;
	int64_t id;

	if (strip_process(&name, &id)) {
		slice_strip_suffix(&name, SLICE("\""));
		slice_split(&name, ' ', &program);
		sample->pid = id;
		sample->comm = catalog_add_name(draft->cat, slice_basename(program));
		return true;
	}
	if (!strip_thread(&name, &id))
		return false;
	sample->tid = id;
	if (slice_strip_prefix(&name, SLICE(": ")))
		sample->comm = catalog_add_name(draft->cat, name);
	if (sample->pid == UNKNOWN && slice_equal(name, SLICE("MainThread")))
		sample->pid = id;
	return true;
}

/* The end of the first @last in @text that a ';' follows, or else the end of @text. */
static const char *find_end(struct slice text, char last)
{
	const char *found = slice_search(text, (struct slice){ (char[]){ last, ';' }, 2 });

	return found ? found + 1 : slice_end(text);
}

/* A thread's name runs up to the last ';' before the first real frame. */
static const char *find_thread_end(struct slice name)
{
	const char *place = find_place(slice_between(name.ptr, find_end(name, ')')));
	const char *end = place ? slice_find_last(slice_between(name.ptr, place), ';') : NULL;

	if (slice_starts_with(name, SLICE(";")))
		return name.ptr;
	return end ? end : find_end(name, ')');
}

/* The first ';' outside parentheses, or the end if they are closed there, or NULL. */
static const char *find_balanced_end(struct slice text)
{
	int depth = 0;

	for (const char *at = text.ptr; at < slice_end(text); at++) {
		if (*at == ';' && depth <= 0)
			return at;
		depth += (*at == '(') - (*at == ')');
	}
	return depth <= 0 && text.len < PATH_MAX ? slice_end(text) : NULL;
}

/* py-spy escapes nothing, so a ';' ends a frame only where that kind of frame can end. */
static const char *find_frame_end(struct slice stack)
{
	struct slice rest = stack;
	int64_t id;

	if (strip_process(&rest, &id))
		return find_end(rest, '"');
	if (strip_thread(&rest, &id))
		return find_thread_end(slice_head(rest, PATH_MAX));

	const char *first = slice_find(stack, ';') ?: slice_end(stack);

	/* A frame without a place, as when a script has put the comm in front. */
	if (!slice_search(slice_between(stack.ptr, first), SLICE(" (")))
		return first;
	return find_balanced_end(slice_head(stack, PATH_MAX)) ?: first;
}

static void pyspy_parse(struct draft *draft, struct slice stack)
{
	while (stack.len && draft->frames.len <= STACK_MAX_DEPTH) {
		struct slice text = slice_between(stack.ptr, find_frame_end(stack));

		if (draft->frames.len || !pyspy_take_owner(draft, text))
			draft_push(draft, pyspy_frame_from_text(draft->cat, text));
		stack = slice_skip(stack, MIN(text.len + 1, stack.len));
	}
	if (!draft->frames.len)
		draft_push(draft, pyspy_no_frame(draft->cat));
}

/* The command line of `python -c` often has newlines, and py-spy writes them as they are. */
static bool pyspy_continues(struct slice line)
{
	int64_t pid;

	while (strip_process(&line, &pid)) {
		const char *end = find_end(line, '"');

		if (end == slice_end(line)) {
			const char *quote = slice_find_last(line, '"');
			uint64_t count;

			return !quote ||
			       !number_parse(slice_trim(slice_between(quote + 1, end)), &count);
		}
		line = slice_between(end + 1, slice_end(line));
	}
	return false;
}

static bool pyspy_claims(struct slice stack)
{
	const char *place = find_place(stack);
	int64_t id;

	if (strip_process(&stack, &id) || strip_thread(&stack, &id))
		return true;
	if (!place)
		return false;

	struct slice file = slice_between(place + 2, slice_end(stack) - 1);

	dialect_strip_line(&file);
	return slice_ends_with(file, SLICE(".py")) || slice_starts_with(file, SLICE("<"));
}

const struct dialect pyspy_dialect = {
	.claims = pyspy_claims,
	.continues = pyspy_continues,
	.parse = pyspy_parse,
};
