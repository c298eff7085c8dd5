#include "stream/sniff.h"

#include "base/number.h"

#define SNIFF_SIZE ((size_t)64 << 10)
#define TAR_MAGIC_OFFSET 257

struct prefix {
	const char *text;
	enum input_kind kind;
};

static const struct prefix magics[] = {
	{ "PERFILE2", KIND_PERF_DATA },
	{ "2ELIFREP", KIND_PERF_DATA },
	{ "PERFFILE", KIND_PERF_DATA },
	{ "PPGPUREC", KIND_GPU_RECORDS },
};

/* After grep, an expanded stream may start with any record. */
static const struct prefix line_starts[] = {
	{ "#perfpipe ", KIND_STREAM },
	{ "#tool\t", KIND_STREAM },
	{ "#end\t", KIND_STREAM },
	{ "sample\t", KIND_STREAM },
	{ "launch\t", KIND_STREAM },
	{ "kernel\t", KIND_STREAM },
	{ "memcpy\t", KIND_STREAM },
	{ "memset\t", KIND_STREAM },
	{ "range\t", KIND_STREAM },
	{ "counter\t", KIND_STREAM },
	{ "label\t", KIND_STREAM },
	{ "lost\t", KIND_STREAM },
	{ "note\t", KIND_STREAM },
	{ "event\t", KIND_STREAM },
	{ "dso\t", KIND_STREAM },
	{ "frame\t", KIND_STREAM },
	{ "stack\t", KIND_STREAM },
	{ "# ========", KIND_PERF_TEXT },
	{ "{\"", KIND_JSON },
	{ "[{", KIND_JSON },
	{ "PROFILE RECORDS", KIND_POWER_LOG },
	{ "RecordId,", KIND_POWER_LOG },
	{ "# gpu ", KIND_POWER_LOG },
	{ "#Date ", KIND_POWER_LOG },
	{ "#Time ", KIND_POWER_LOG },
};

static bool match_prefix(struct slice text, const struct prefix *table, size_t count,
			 enum input_kind *kind)
{
	for (size_t i = 0; i < count; i++) {
		if (slice_starts_with(text, slice_of(table[i].text))) {
			*kind = table[i].kind;
			return true;
		}
	}
	return false;
}

/* A tab and then an address: a line of a call chain. */
static bool is_perf_frame(struct slice line)
{
	struct slice word;
	uint64_t address;

	if (!slice_strip_prefix(&line, SLICE("\t")))
		return false;
	line = slice_trim(line);
	return slice_split(&line, ' ', &word) && number_parse_hex(word, &address);
}

/* A word such as "333.745779:". */
static bool has_perf_time(struct slice line)
{
	struct slice word;
	int64_t ns;

	while (slice_split(&line, ' ', &word))
		if (slice_strip_suffix(&word, SLICE(":")) && slice_find(word, '.') &&
		    number_parse_seconds(word, &ns))
			return true;
	return false;
}

/* Takes a last word that is a number off @line, unless it is the only word. */
static bool strip_weight(struct slice *line)
{
	const char *space = slice_find_last(*line, '\t') ?: line->ptr;
	double weight;

	space = slice_find_last(slice_between(space, slice_end(*line)), ' ') ?: space;
	if (space == line->ptr ||
	    !number_parse_real(slice_between(space + 1, slice_end(*line)), &weight))
		return false;
	*line = slice_trim(slice_between(line->ptr, space));
	return true;
}

static bool ends_in_weight(struct slice line)
{
	return strip_weight(&line);
}

static struct slice trim_pasted(struct slice line)
{
	do
		line = slice_trim(line);
	while (slice_strip_prefix(&line, SLICE(UTF8_NBSP)));
	return line;
}

/* A line that only bpftrace, bcc's memleak or DTrace would print. It is trimmed. */
static bool is_tracer_line(struct slice line)
{
	const char *open = slice_find(line, '[');

	if (open && line.ptr[0] == '@' && !slice_find(slice_between(line.ptr, open), ' '))
		return !ends_in_weight(line) || slice_search(line, SLICE("]: "));
	return slice_ends_with(line, SLICE(" allocations from stack")) ||
	       slice_ends_with(line, SLICE(" FUNCTION:NAME")) ||
	       slice_search(line, SLICE(DTRACE_HISTOGRAM_HEADING));
}

/* bcc and DTrace put a stack's count on a line of its own. py-spy does so for an empty stack. */
static bool has_multiline_stacks(struct slice text)
{
	size_t frames = 0, counts = 0, folded_lines = 0;
	bool follows_frame = false;
	struct slice line;
	uint64_t count;

	while (slice_split(&text, '\n', &line)) {
		line = trim_pasted(line);
		if (is_tracer_line(line))
			return true;

		bool is_count = number_parse(line, &count);
		bool is_folded = ends_in_weight(line) && !slice_search(line, SLICE(":  "));

		/* DTrace's count follows the last key, if that is no stack. */
		counts += follows_frame &&
			  (is_count || (is_folded && slice_search(line, SLICE("      "))));
		follows_frame = line.len && line.ptr[0] != '#' && !is_count && !is_folded;
		frames += follows_frame;
		folded_lines += is_folded;
	}
	return counts && frames >= folded_lines && 2 * counts > folded_lines;
}

static enum input_kind sniff_lines(struct slice text)
{
	const struct slice all = text;
	size_t lines = 0, folded_lines = 0, singles = 0, pairs = 0, doubtful = 0;
	enum input_kind kind;
	struct slice line;

	while (slice_split(&text, '\n', &line)) {
		/* A frame may have any name, even one that is the mark of another kind. */
		bool is_stack = slice_find(line, ';') && ends_in_weight(trim_pasted(line));

		if (match_prefix(line, line_starts, ARRAY_LEN(line_starts), &kind) &&
		    (kind == KIND_STREAM || !is_stack))
			return kind;
		if (is_tracer_line(trim_pasted(line)))
			return KIND_FOLDED;
		if (is_perf_frame(line))
			return KIND_PERF_TEXT;

		bool is_indented = line.len && line.ptr[0] == ' ';

		line = trim_pasted(line);
		if (!line.len || (line.ptr[0] == '#' && !is_stack))
			continue;
		if (!lines++ && !is_stack && slice_search(line, SLICE("power.draw")))
			return KIND_POWER_LOG;
		if (has_perf_time(line) && !slice_find(line, ';'))
			return KIND_PERF_TEXT;

		bool has_weight = strip_weight(&line);
		uint64_t number;

		/* The weight of a very deep stack may lie beyond what was looked at. */
		folded_lines += has_weight || (!text.ptr && slice_find(line, ';'));
		if (!has_weight || (!text.ptr && all.len == SNIFF_SIZE))
			continue;
		/* An empty stack leaves only its numbers. A title or a cut line may end in one. */
		if (ends_in_weight(line) || (is_indented && number_parse(line, &number)))
			pairs++;
		else if (!text.ptr || (lines == 1 && !is_stack))
			doubtful++;
		else
			singles++;
	}
	if (!lines)
		return KIND_EMPTY;
	if (has_multiline_stacks(all))
		return KIND_FOLDED;
	if (2 * folded_lines < lines)
		return KIND_OTHER_TEXT;
	return !singles && pairs > doubtful ? KIND_FOLDED_PAIR : KIND_FOLDED;
}

bool sniff_is_multiline(struct input *in)
{
	return has_multiline_stacks(slice_head(input_peek(in, SNIFF_SIZE), SNIFF_SIZE));
}

enum input_kind sniff_input(struct input *in)
{
	const struct slice header = SLICE("#perfpipe ");
	struct slice head = input_peek(in, 1 + header.len);
	enum input_kind kind;

	/* The usual case needs no wait for more, which matters behind a live producer. */
	if (slice_search(slice_head(head, 1 + header.len), header))
		return KIND_STREAM;

	head = slice_head(input_peek(in, SNIFF_SIZE), SNIFF_SIZE);
	if (match_prefix(head, magics, ARRAY_LEN(magics), &kind))
		return kind;
	if (head.len > TAR_MAGIC_OFFSET && slice_find(slice_head(head, TAR_MAGIC_OFFSET), '\0') &&
	    slice_starts_with(slice_skip(head, TAR_MAGIC_OFFSET), SLICE("ustar")))
		return KIND_PACK;
	if (slice_find(slice_head(head, 512), '\0'))
		return KIND_OTHER_BINARY;
	if (head.len && !slice_find(slice_head(head, head.len - 1), '\n') &&
	    slice_find(slice_trim(head), '\r'))
		input_end_lines_at_cr(in);
	return sniff_lines(head);
}

bool sniff_refuse(const struct input *in, enum input_kind kind, struct error *err)
{
	static const char *const verdicts[] = {
		[KIND_EMPTY] = "is empty",
		[KIND_STREAM] =
			"is already a perfpipe stream; use `perfpipe fold`, `flame` or `top`",
		[KIND_PERF_DATA] =
			"is a perf.data recording; use `perfpipe read` or `perfpipe parse --data`",
		[KIND_PERF_TEXT] = "is `perf script` text; use `perfpipe parse` on it first",
		[KIND_FOLDED] =
			"holds folded stacks, or a tracer's; use `perfpipe unfold` on it first",
		[KIND_FOLDED_PAIR] =
			("has two numbers after each stack, the before and after of difffolded.pl; "
			 "give it alone to `perfpipe diff`. If the first is part of a name, use "
			 "`perfpipe unfold --format plain`"),
		[KIND_JSON] = "is JSON; `perfpipe unfold` reads py-spy's and rbspy's",
		[KIND_PACK] = "is a tar archive; `perfpipe read` and `perfpipe report` open a pack",
		[KIND_GPU_RECORDS] = "holds raw GPU records; use `perfpipe cupti-dump`",
		[KIND_POWER_LOG] = "is a power log; use `perfpipe power --from-log`",
		[KIND_OTHER_TEXT] = "is text of a kind that this command does not read",
		[KIND_OTHER_BINARY] = ("is binary data of a kind that this command does not read, "
				       "or UTF-16 text without its byte-order mark"),
	};

	return error_set(err, "%s %s", input_name(in), verdicts[kind]);
}
