#include "import/stacks/folded.h"

#include "base/buf.h"
#include "import/stacks/stack_table.h"
#include "stream/sniff.h"

#define DETECTION_BYTES ((size_t)256 << 10)

/* A command line with more newlines than this is taken for damage. */
#define MAX_JOINED_LINES 1000

static const struct dialect *const dialects[] = {
	[FOLDED_PLAIN] = &plain_dialect,   [FOLDED_PERF] = &perf_dialect,
	[FOLDED_PYSPY] = &pyspy_dialect,   [FOLDED_RBSPY] = &rbspy_dialect,
	[FOLDED_ASPROF] = &asprof_dialect,
};

struct folded {
	struct source source;
	const struct dialect *dialect;
	bool is_gprofiler, is_pair;
	struct gprofiler_header header;
	struct draft draft;
	struct buf joined;
	struct stack_table table, before; /* of the last number of a line, and of a pair's first */
	struct rejects bad_lines;
};

static void folded_fini(struct folded *folded)
{
	draft_fini(&folded->draft);
	buf_fini(&folded->joined);
	stack_table_fini(&folded->table);
	stack_table_fini(&folded->before);
}

/* Takes the number off the end of @line. flamegraph.pl also takes a tab before it, and decimals. */
static bool take_number(struct slice *line, long double *number)
{
	struct slice text = slice_trim(*line);
	const char *start = slice_end(text);

	while (start > text.ptr && start[-1] != ' ' && start[-1] != '\t')
		start--;
	if (start == line->ptr)
		return false;
	*line = slice_trim(slice_between(text.ptr, start));
	return stack_number_parse(slice_between(start, slice_end(text)), number);
}

static bool dialect_fits(const struct dialect *dialect, struct slice lines)
{
	struct slice line;
	long double number;
	bool claimed = false;

	while (slice_split(&lines, '\n', &line)) {
		if (dialect->continues && dialect->continues(line))
			return true;
		if (slice_starts_with(line, SLICE("#")) || !take_number(&line, &number))
			continue;
		if (dialect->allows && !dialect->allows(line))
			return false;
		claimed = claimed || dialect->claims(line);
		if (claimed && !dialect->allows)
			break;
	}
	return claimed;
}

static enum folded_format detect_format(struct input *in)
{
	struct slice lines = slice_head(input_peek(in, DETECTION_BYTES), DETECTION_BYTES);

	for (enum folded_format format = FOLDED_PERF; format < ARRAY_LEN(dialects); format++)
		if (dialect_fits(dialects[format], lines))
			return format;
	return FOLDED_PLAIN;
}

/* With no pid to put a label on, the container can only be a frame. */
static void put_container_first(struct draft *draft)
{
	AUTO_FREE char *text =
		xasprintf("[container %s]", catalog_name(draft->cat, draft->container).ptr);
	frame_id frame = catalog_add_symbol(draft->cat, slice_of(text), FRAME_MARKER);

	draft_push(draft, frame);
	memmove(draft->frames.items + 1, draft->frames.items,
		(draft->frames.len - 1) * sizeof(frame));
	draft->frames.items[0] = frame;
}

static bool add_line(struct folded *folded, struct slice line)
{
	struct draft *draft = &folded->draft;
	long double number, before = 0;
	const char *start = line.ptr;

	if (!take_number(&line, &number))
		return false;
	if (folded->is_pair) {
		/* Of an empty stack there is only the space. */
		line = slice_between(start, slice_end(line));
		if (!take_number(&line, &before))
			return false;
	}
	draft_reset(draft);
	if (folded->is_gprofiler)
		gprofiler_parse(&folded->header, draft, line);
	else
		folded->dialect->parse(draft, line);
	if (draft->container)
		put_container_first(draft);
	if (!draft_finish(draft))
		return false;
	stack_table_add(&folded->table, &draft->sample, number);
	stack_table_add(&folded->before, &draft->sample, before);
	return true;
}

/* The next line, with the ones that continue it. */
static enum line_state next_line(struct folded *folded, struct input *in, struct slice *line)
{
	bool (*continues)(struct slice) = folded->dialect->continues;
	enum line_state state = input_pasted_line(in, line);
	struct buf *joined = &folded->joined;

	if (state != LINE_WHOLE || !continues || !continues(*line))
		return state;
	joined->len = 0;
	buf_add(joined, *line);
	for (int i = 0; i < MAX_JOINED_LINES && joined->len < INPUT_MAX_LINE; i++) {
		if (input_pasted_line(in, line) == LINE_NONE)
			break;
		buf_add_byte(joined, '\n');
		buf_add(joined, *line);
		if (!continues(buf_slice(joined))) {
			*line = buf_slice(joined);
			return LINE_WHOLE;
		}
	}
	return LINE_TOO_LONG;
}

static void read_lines(struct folded *folded, struct input *in)
{
	enum line_state state;
	struct slice line;

	folded->dialect = dialects[folded->source.format];
	while ((state = next_line(folded, in, &line)) != LINE_NONE) {
		/* gProfiler and printf leave the last newline out, so that alone is no damage. */
		bool whole = state == LINE_WHOLE || (state == LINE_CUT && !input_damage(in));

		/* Among lines that end in LF, some that end in CR would read as one false stack. */
		whole = whole && !slice_find(slice_trim(line), '\r');

		if (whole && gprofiler_header_parse(line, &folded->header))
			folded->is_gprofiler = true;
		else if (whole && (!slice_trim(line).len || slice_starts_with(line, SLICE("# "))))
			continue;
		else if (!whole || !add_line(folded, line))
			rejects_add(&folded->bad_lines, input_line_number(in));
	}
	if (!folded->source.period_ns)
		folded->source.period_ns = period_of_rate(folded->header.rate_hz);
}

static void report_bad_lines(const struct folded *folded, const struct input *in, struct sink *sink)
{
	rejects_report(&folded->bad_lines, "lines",
		       "not a stack, a number and LF, or too long or too deep", in, sink);
}

bool folded_read_source(struct input *in, const struct source *source, struct sink *sink,
			struct error *err)
{
	SCOPED(folded) folded = { .source = *source, .draft.cat = sink->cat };
	enum input_kind kind = sniff_input(in);

	/* Leaves may end in a number, so the user has the last word. */
	if (kind == KIND_FOLDED_PAIR && source->format)
		kind = KIND_FOLDED;
	if (kind != KIND_FOLDED && kind != KIND_OTHER_TEXT && kind != KIND_EMPTY)
		return sniff_refuse(in, kind, err);
	if (sniff_is_multiline(in)) {
		multiline_read(in, source, sink);
		return true;
	}
	if (!source->format)
		folded.source.format = detect_format(in);
	read_lines(&folded, in);
	if (folded.bad_lines.count && !folded.table.sums.len && kind == KIND_OTHER_TEXT &&
	    !input_damage(in))
		return error_set(err, "%s: not folded stacks: no line is like 'main;work 12'",
				 input_name(in));
	stack_table_put(&folded.table, &folded.source, sink);
	report_bad_lines(&folded, in, sink);
	return true;
}

bool folded_read(struct input *in, struct sink *sink, struct error *err)
{
	struct source source = SOURCE_INIT;

	if (sniff_input(in) == KIND_FOLDED_PAIR)
		return sniff_refuse(in, KIND_FOLDED_PAIR, err);
	source.format = FOLDED_PLAIN;
	return folded_read_source(in, &source, sink, err);
}

bool folded_read_pair(struct input *in, struct sink *before, struct sink *after, struct error *err)
{
	SCOPED(folded) folded = { .source = SOURCE_INIT, .draft.cat = after->cat, .is_pair = true };

	if (sniff_input(in) != KIND_FOLDED_PAIR)
		return error_set(err,
				 "%s does not have two numbers after each stack, as the output of "
				 "difffolded.pl does; give two profiles, the earlier first",
				 input_name(in));
	folded.source.format = FOLDED_PLAIN;
	read_lines(&folded, in);
	folded.before.has_decimals |= folded.table.has_decimals;
	folded.table.has_decimals |= folded.before.has_decimals;
	stack_table_put(&folded.before, &folded.source, before);
	stack_table_put(&folded.table, &folded.source, after);
	report_bad_lines(&folded, in, after);
	return true;
}
