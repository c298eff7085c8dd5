#include "import/perftext/lines.h"

#include "import/perftext/header.h"
#include "import/perftext/warning.h"

#define MAX_LOSS_MESSAGES 20

void lines_fini(struct lines *lines)
{
	intern_fini(&lines->loss_messages);
	buf_fini(&lines->joined);
}

static enum line_state read_line(struct lines *lines, struct slice *line)
{
	enum line_state state = input_pasted_line(lines->in, line);

	lines->number += state != LINE_NONE;
	return state;
}

bool lines_is_plain(struct slice line)
{
	struct warning warning;

	return !slice_starts_with(line, SLICE(UTF8_BOM)) && !slice_search(line, SLICE(UTF8_NBSP)) &&
	       !warning_find(line, &warning) && !warning_tells_of_death(line);
}

/* Whether @line, which follows "Warning:", is a message that is not known. */
static bool is_new_warning(struct slice line)
{
	struct warning warning;

	return warning_is_likely(line) && !slice_ends_with(line, SLICE(" ")) &&
	       !header_is_within(line) && !warning_find(line, &warning);
}

/* How many lines it has is not known either, so it is left for the parser to judge. */
static enum line_state keep_new_warning(struct lines *lines, struct slice *line)
{
	/* Inside a header, the title would pass for an event. */
	if (!lines->joined.len)
		buf_add(&lines->joined, SLICE("Warning: "));
	buf_add(&lines->joined, *line);
	if (slice_starts_with(input_peek(lines->in, 1), SLICE("\n")))
		read_line(lines, line);
	*line = buf_slice(&lines->joined);
	return LINE_WHOLE;
}

static enum line_state read_without_messages(struct lines *lines, struct slice *line)
{
	struct warning warning;
	enum line_state state = read_line(lines, line);

	lines->joined.len = 0;
	while (state == LINE_WHOLE && unlikely(warning_find(*line, &warning))) {
		if (lines->joined.len > INPUT_MAX_LINE)
			return LINE_TOO_LONG;
		buf_add(&lines->joined, slice_between(line->ptr, warning.start));
		if (warning.tells_of_loss &&
		    intern_count(&lines->loss_messages) < MAX_LOSS_MESSAGES)
			intern_add(&lines->loss_messages,
				   slice_between(warning.start, slice_end(*line)));

		bool is_title = slice_ends_with(*line, SLICE("Warning:"));

		state = read_line(lines, line);
		if (is_title && state == LINE_WHOLE && is_new_warning(*line))
			return keep_new_warning(lines, line);
		if (warning.blank_follows && state == LINE_WHOLE && !line->len)
			state = read_line(lines, line);
	}
	if (likely(!lines->joined.len) || state == LINE_TOO_LONG)
		return state;
	buf_add(&lines->joined, *line);
	*line = buf_slice(&lines->joined);
	return state == LINE_NONE ? LINE_CUT : state;
}

enum line_state lines_next(struct lines *lines, struct slice *line)
{
	enum line_state state = read_without_messages(lines, line);

	if (state != LINE_WHOLE || !warning_tells_of_death(*line))
		return state;
	/* Only a frame's tab is known to have come before the shell's words. */
	line->len = line->ptr[0] == '\t';
	return LINE_CUT;
}
