#include "import/perftext/lexer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "import/perftext/lines.h"
#include "import/perftext/newlines.h"

#define BATCH_LINES 8192
#define BATCH_TEXT_SIZE ((size_t)1 << 20)

/* A table this small stays in the processor's cache and TLB, and has most lines that come. */
#define RECENT_LINES (1 << 14)

/* About this many lines are found, then hashed, then looked up, so that their waits overlap. */
#define GROUP_LINES 64

struct hashed_line {
	struct slice text;
	bool is_indented; /* as a frame is; else it has no hash */
	uint64_t hash;
};

/*
 * A frame's line is known by its length and its 64-bit hash, as comparing its text costs three more
 * cache misses. A million distinct lines collide once in 10^8 runs.
 */
struct lexer {
	struct lines lines;
	struct map known; /* by hash, an entry: the length and the frame's number */
	struct map_entry recent[RECENT_LINES]; /* copies from @known */
	uint32_t frame_count;
};

void batch_fini(struct batch *batch)
{
	vec_fini(&batch->tokens);
	vec_fini(&batch->frames);
	buf_fini(&batch->text);
	vec_fini(&batch->new_frames);
	arena_fini(&batch->names);
}

struct lexer *lexer_new(struct input *in)
{
	struct lexer *lexer = xcalloc(1, sizeof(*lexer));

	lexer->lines.in = in;
	return lexer;
}

void lexer_free(struct lexer *lexer)
{
	if (!lexer)
		return;
	lines_fini(&lexer->lines);
	map_fini(&lexer->known);
	free(lexer);
}

static inline struct map_entry *recent_slot(struct lexer *lexer, const struct hashed_line *line)
{
	return &lexer->recent[line->hash % RECENT_LINES];
}

static inline void hash_line(struct lexer *lexer, struct hashed_line *line)
{
	line->is_indented = frame_text_is_indented(line->text);
	if (!line->is_indented)
		return;
	line->hash = XXH3_64bits(line->text.ptr, line->text.len);
	__builtin_prefetch(recent_slot(lexer, line));
}

/* Parses and numbers a line that is not known. Returns its entry, or NULL if it is no frame. */
static const uint64_t *learn_line(struct lexer *lexer, const struct hashed_line *line,
				  struct batch *batch)
{
	struct frame_text frame;

	if (!frame_text_parse_line(line->text, &frame))
		return NULL;
	frame.symbol = arena_copy(&batch->names, frame.symbol);
	frame.path = arena_copy(&batch->names, frame.path);
	vec_push(&batch->new_frames, frame);

	uint64_t *entry = map_put(&lexer->known, line->hash);

	*entry = map_key((uint32_t)line->text.len, lexer->frame_count++);
	return entry;
}

/* The entry of a line that has been seen as a frame, or NULL. */
static inline const uint64_t *find_line(struct lexer *lexer, const struct hashed_line *line)
{
	if (!line->is_indented)
		return NULL;

	struct map_entry *recent = recent_slot(lexer, line);

	if (unlikely(recent->key != line->hash)) {
		const uint64_t *entry = map_get(&lexer->known, line->hash);

		if (!entry)
			return NULL;
		*recent = (struct map_entry){ line->hash, *entry };
	}
	return recent->value >> 32 == line->text.len ? &recent->value : NULL;
}

static void add_text_token(struct batch *batch, enum token_kind kind, uint64_t line_number,
			   struct slice text)
{
	vec_push(&batch->tokens, (struct token){ line_number, kind, (uint32_t)batch->text.len,
						 (uint32_t)text.len });
	buf_add(&batch->text, text);
	buf_add_byte(&batch->text, '\n');
}

/* Frames that follow each other are one token. */
static inline void add_frame(struct batch *batch, uint64_t line_number, uint32_t number)
{
	if (!batch->tokens.len || batch->tokens.items[batch->tokens.len - 1].kind != TOKEN_FRAMES)
		vec_push(&batch->tokens, (struct token){ line_number, TOKEN_FRAMES,
							 (uint32_t)batch->frames.len, 0 });
	batch->tokens.items[batch->tokens.len - 1].len++;
	vec_push(&batch->frames, number);
}

/* @entry is what find_line() gave. */
static inline void add_whole_line(struct lexer *lexer, const struct hashed_line *line,
				  const uint64_t *entry, struct batch *batch)
{
	if (!entry && line->is_indented)
		entry = learn_line(lexer, line, batch);
	if (entry)
		add_frame(batch, lexer->lines.number, (uint32_t)*entry);
	else
		add_text_token(batch, TOKEN_LINE, lexer->lines.number, line->text);
}

/* Takes lines straight from the input's buffer. Returns false where add_line() must take over. */
static bool add_group(struct lexer *lexer, struct batch *batch)
{
	struct slice text = input_peek(lexer->lines.in, 0);
	struct hashed_line group[GROUP_LINES + NEWLINES_BLOCK];
	uint32_t ends[GROUP_LINES + NEWLINES_BLOCK];
	size_t count = newlines_find(text, ends, GROUP_LINES), taken = 0;

	for (size_t i = 0, start = 0; i < count; start = ends[i++] + 1) {
		group[i].text = slice_between(text.ptr + start, text.ptr + ends[i]);
		slice_strip_suffix(&group[i].text, SLICE("\r"));
		hash_line(lexer, &group[i]);
	}
	for (size_t i = 0; i < count; i++)
		if (group[i].is_indented && recent_slot(lexer, &group[i])->key != group[i].hash)
			map_prefetch(&lexer->known, group[i].hash);
	for (; taken < count; taken++) {
		const uint64_t *entry = find_line(lexer, &group[taken]);

		if (!entry && !lines_is_plain(group[taken].text))
			break;
		lexer->lines.number++;
		add_whole_line(lexer, &group[taken], entry, batch);
	}
	input_consume(lexer->lines.in, taken ? ends[taken - 1] + 1 : 0);
	return count && taken == count;
}

/* Takes one line of any kind, reading on if need be. Returns false at the end of the input. */
static bool add_line(struct lexer *lexer, struct batch *batch)
{
	struct lines *lines = &lexer->lines;
	uint32_t old_messages = intern_count(&lines->loss_messages);
	struct hashed_line line;
	enum line_state state = lines_next(lines, &line.text);

	for (uint32_t i = old_messages; i < intern_count(&lines->loss_messages); i++)
		add_text_token(batch, TOKEN_LOSS_MESSAGE, lines->number,
			       intern_key(&lines->loss_messages, i));
	if (state == LINE_WHOLE) {
		hash_line(lexer, &line);
		add_whole_line(lexer, &line, find_line(lexer, &line), batch);
	} else if (state != LINE_NONE) {
		add_text_token(batch, state == LINE_CUT ? TOKEN_CUT_LINE : TOKEN_LONG_LINE,
			       lines->number, line.text);
	}
	return state != LINE_NONE;
}

bool lexer_fill(struct lexer *lexer, struct batch *batch)
{
	uint64_t last_line = lexer->lines.number + BATCH_LINES;

	batch->tokens.len = batch->frames.len = batch->text.len = batch->new_frames.len = 0;
	arena_fini(&batch->names);
	while (lexer->lines.number < last_line &&
	       batch->text.len + batch->names.size < BATCH_TEXT_SIZE)
		if (!add_group(lexer, batch) && !add_line(lexer, batch))
			break;
	memset(buf_reserve(&batch->text, INPUT_PADDING), 0, INPUT_PADDING);
	return batch->tokens.len;
}
