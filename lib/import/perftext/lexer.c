#include "import/perftext/lexer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/ahead.h"
#include "base/common_length.h"
#include "base/map.h"
#include "import/perftext/header.h"
#include "import/perftext/warning.h"

#define MAX_LOSS_MESSAGES 20

/* The lines of perf's stdout, with its messages taken out again. */
struct lines {
	struct input *in;
	uint64_t number;	     /* of the last line read */
	struct buf joined;	     /* a line that a message broke in two */
	struct intern loss_messages; /* the first few that tell of a loss */
};

static void lines_fini(struct lines *lines)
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

/* Whether lines_next() is sure to give this whole line as it is. */
static bool lines_is_plain(struct slice line)
{
	struct warning warning;

	if (!line.len)
		return true;
	return !slice_starts_with(line, SLICE(UTF8_BOM)) && !slice_find(line, UTF8_NBSP[0]) &&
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

/* As input_line(), but a line is also cut where perf died. It is borrowed until the next call. */
static enum line_state lines_next(struct lines *lines, struct slice *line)
{
	enum line_state state = read_without_messages(lines, line);

	if (state != LINE_WHOLE || !warning_tells_of_death(*line))
		return state;
	/* Only a frame's tab is known to have come before the shell's words. */
	line->len = line->ptr[0] == '\t';
	return LINE_CUT;
}

#define BATCH_LINES 8192
#define MAX_REPEATED_LINES 256 /* at once, at the least */
#define BATCH_TEXT_SIZE ((size_t)1 << 20)

/* A table this small stays in the processor's cache and TLB, and has most lines that come. */
#define RECENT_LINES (1 << 13)

/* A frame's line in the input's buffer. */
struct seen_line {
	uint32_t end;	 /* the offset after its newline */
	uint32_t number; /* of the frame, or NOT_A_FRAME where a chain ends */
};

#define NOT_A_FRAME UINT32_MAX

struct recent_line {
	uint64_t hash;
	uint32_t number;
	uint32_t seen_at; /* its place in @seen, if that has not been emptied since */
};

/*
 * A frame's line is known by its 64-bit hash, as comparing its text costs three more cache misses.
 * A million distinct lines collide once in 10^8 runs.
 *
 * Most lines need not even be hashed. A frame mostly has the callers that it had last time, so the
 * text after its line is compared with the text after its last appearance, as in LZ77. The lines
 * that match take the numbers that they had there.
 */
struct scanner {
	struct lines lines;
	struct map known;			 /* from a line's hash to its number, plus 1 */
	struct recent_line recent[RECENT_LINES]; /* copies from @known */
	uint32_t frame_count;
	VEC(struct seen_line) seen; /* by scan_buffer(), in this call */
};

static void batch_fini(struct batch *batch)
{
	vec_fini(&batch->tokens);
	vec_fini(&batch->frames);
	buf_fini(&batch->text);
	vec_fini(&batch->new_frames);
	arena_fini(&batch->names);
}

/*
 * The number of a line that has not come of late, or NOT_A_FRAME. Most such lines are new, so it is
 * parsed while its place in the table is loaded.
 */
static uint32_t number_line(struct scanner *scanner, struct slice line, uint64_t hash,
			    bool may_have_message, struct batch *batch)
{
	struct frame_text frame;

	map_prefetch(&scanner->known, hash);

	bool is_frame =
		(!may_have_message || lines_is_plain(line)) && frame_text_parse_line(line, &frame);
	uint64_t *known = is_frame ? map_put(&scanner->known, hash) : NULL;

	if (!known || *known)
		return known ? (uint32_t)*known - 1 : NOT_A_FRAME;
	if (frame.symbol.len)
		frame.symbol = arena_copy(&batch->names, frame.symbol);
	if (frame.path.len)
		frame.path = arena_copy(&batch->names, frame.path);
	vec_push(&batch->new_frames, frame);
	*known = ++scanner->frame_count;
	return scanner->frame_count - 1;
}

/*
 * The entry of @line if it is a frame, and else NULL. A new line that @may_have_message is left to
 * lines_next() unless it plainly has none.
 */
static inline struct recent_line *find_frame(struct scanner *scanner, struct slice line,
					     bool may_have_message, struct batch *batch)
{
	if (!frame_text_is_indented(line))
		return NULL;

	uint64_t hash = XXH3_64bits(line.ptr, line.len);
	struct recent_line *recent = &scanner->recent[hash % RECENT_LINES];

	if (likely(recent->hash == hash))
		return recent;

	uint32_t number = number_line(scanner, line, hash, may_have_message, batch);

	if (number == NOT_A_FRAME)
		return NULL;
	*recent = (struct recent_line){ hash, number, UINT32_MAX };
	return recent;
}

static void add_text_token(struct batch *batch, enum token_kind kind, uint64_t line_number,
			   struct slice text)
{
	vec_push(&batch->tokens, (struct token){ line_number, kind, (uint32_t)batch->text.len,
						 (uint32_t)text.len });
	buf_add(&batch->text, text);
	buf_add_byte(&batch->text, '\n');
}

/* Adds the next @count lines, which are frames. Frames that follow each other are one token. */
static inline void add_frames(struct scanner *scanner, const struct seen_line *lines, size_t count,
			      struct batch *batch)
{
	if (!batch->tokens.len || batch->tokens.items[batch->tokens.len - 1].kind != TOKEN_FRAMES)
		vec_push(&batch->tokens, (struct token){ scanner->lines.number + 1, TOKEN_FRAMES,
							 (uint32_t)batch->frames.len, 0 });
	batch->tokens.items[batch->tokens.len - 1].len += (uint32_t)count;
	vec_reserve(&batch->frames, batch->frames.len + count);

	uint32_t *numbers = batch->frames.items + batch->frames.len;

	for (size_t i = 0; i < count; i++)
		numbers[i] = lines[i].number;
	batch->frames.len += count;
	scanner->lines.number += count;
}

/*
 * Repeats the lines after number @earlier of ->seen, for as long as the text at the end of the last
 * one is the same.
 */
static inline void repeat_callers(struct scanner *scanner, struct slice text, size_t earlier)
{
	struct seen_line *seen = scanner->seen.items;
	size_t count = scanner->seen.len;
	uint32_t from = seen[earlier].end, distance = seen[count - 1].end - from;
	size_t same_until = from + common_length(text.ptr + from, text.ptr + from + distance,
						 text.len - from - distance);

	/* In a recursion the copy overtakes its own start, and that is right. */
	for (size_t i = earlier + 1; i < count && seen[i].number != NOT_A_FRAME &&
				     seen[i].end <= same_until && count < scanner->seen.cap;
	     i++)
		seen[count++] = (struct seen_line){ seen[i].end + distance, seen[i].number };
	scanner->seen.len = count;
}

/* Adds the frame whose line ends at @end of @text, and any callers that follow. Returns their end.
 */
static inline size_t add_chain(struct scanner *scanner, struct slice text, size_t end,
			       struct recent_line *frame, struct batch *batch)
{
	size_t at = scanner->seen.len, earlier = frame->seen_at;

	vec_reserve(&scanner->seen, at + MAX_REPEATED_LINES);
	scanner->seen.items[scanner->seen.len++] =
		(struct seen_line){ (uint32_t)end, frame->number };
	frame->seen_at = (uint32_t)at;
	if (earlier < at && scanner->seen.items[earlier].number == frame->number)
		repeat_callers(scanner, text, earlier);
	add_frames(scanner, scanner->seen.items + at, scanner->seen.len - at, batch);
	return scanner->seen.items[scanner->seen.len - 1].end;
}

static bool has_room(const struct batch *batch)
{
	return batch->tokens.len + batch->frames.len < BATCH_LINES &&
	       batch->text.len + batch->names.size < BATCH_TEXT_SIZE;
}

/* Takes lines straight from the input's buffer, up to one that add_line() must read. */
static void scan_buffer(struct scanner *scanner, struct batch *batch)
{
	struct slice text = input_peek(scanner->lines.in, 0);
	const char *newline;
	size_t at = 0;

	scanner->seen.len = 0;
	while (has_room(batch) && (newline = slice_find(slice_skip(text, at), '\n'))) {
		struct slice line = slice_between(text.ptr + at, newline);
		size_t end = at + line.len + 1;

		slice_strip_suffix(&line, SLICE("\r"));

		struct recent_line *frame = find_frame(scanner, line, true, batch);

		if (frame) {
			at = add_chain(scanner, text, end, frame, batch);
			continue;
		}
		if (!lines_is_plain(line))
			break;
		add_text_token(batch, TOKEN_LINE, ++scanner->lines.number, line);
		vec_push(&scanner->seen, (struct seen_line){ (uint32_t)end, NOT_A_FRAME });
		at = end;
	}
	input_consume(scanner->lines.in, at);
}

/* Takes one line of any kind, reading on if need be. Returns false at the end of the input. */
static bool add_line(struct scanner *scanner, struct batch *batch)
{
	struct lines *lines = &scanner->lines;
	uint32_t old_messages = intern_count(&lines->loss_messages);
	struct slice line;
	enum line_state state = lines_next(lines, &line);
	const struct recent_line *frame =
		state == LINE_WHOLE ? find_frame(scanner, line, false, batch) : NULL;

	for (uint32_t i = old_messages; i < intern_count(&lines->loss_messages); i++)
		add_text_token(batch, TOKEN_LOSS_MESSAGE, lines->number,
			       intern_key(&lines->loss_messages, i));
	if (frame) {
		lines->number--;
		add_frames(scanner, &(struct seen_line){ .number = frame->number }, 1, batch);
	} else if (state == LINE_WHOLE) {
		add_text_token(batch, TOKEN_LINE, lines->number, line);
	} else if (state != LINE_NONE) {
		add_text_token(batch, state == LINE_CUT ? TOKEN_CUT_LINE : TOKEN_LONG_LINE,
			       lines->number, line);
	}
	return state != LINE_NONE;
}

#define RING_BATCHES 32

/* Only very long lines come near these. */
#define MAX_BYTES_AHEAD ((size_t)32 << 20)
#define MAX_BYTES_KEPT ((size_t)1 << 20) /* by a batch that is done with */

struct lexer {
	struct scanner scanner;
	struct batch ring[RING_BATCHES];
	struct ahead *ahead;
	struct batch *last; /* that was given out */
};

static size_t size_of(const struct batch *batch)
{
	return batch->text.len + batch->names.size + batch->tokens.len;
}

static size_t fill_batch(void *context, size_t place)
{
	struct lexer *lexer = context;
	struct batch *batch = &lexer->ring[place];

	batch->tokens.len = batch->frames.len = batch->text.len = batch->new_frames.len = 0;
	arena_fini(&batch->names);
	do
		scan_buffer(&lexer->scanner, batch);
	while (has_room(batch) && add_line(&lexer->scanner, batch));
	memset(buf_reserve(&batch->text, INPUT_PADDING), 0, INPUT_PADDING);
	return size_of(batch);
}

struct lexer *lexer_new(struct input *in)
{
	struct lexer *lexer = xcalloc(1, sizeof(*lexer));

	lexer->scanner.lines.in = in;
	lexer->ahead = ahead_new(RING_BATCHES, MAX_BYTES_AHEAD, fill_batch, lexer);
	return lexer;
}

void lexer_free(struct lexer *lexer)
{
	if (!lexer)
		return;
	ahead_free(lexer->ahead);
	for (size_t i = 0; i < RING_BATCHES; i++)
		batch_fini(&lexer->ring[i]);
	lines_fini(&lexer->scanner.lines);
	map_fini(&lexer->scanner.known);
	vec_fini(&lexer->scanner.seen);
	free(lexer);
}

const struct batch *lexer_next(struct lexer *lexer)
{
	size_t place;

	if (lexer->last && size_of(lexer->last) > MAX_BYTES_KEPT)
		batch_fini(lexer->last);
	lexer->last = ahead_next(lexer->ahead, &place) ? &lexer->ring[place] : NULL;
	return lexer->last;
}
