#include "import/perftext/lexer.h"

#include <pthread.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "import/perftext/header.h"
#include "import/perftext/newlines.h"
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

/* Whether lines_next() would give this whole line as it is. */
static bool lines_is_plain(struct slice line)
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
struct scanner {
	struct lines lines;
	struct map known; /* by hash, an entry: the length and the frame's number */
	struct map_entry recent[RECENT_LINES]; /* copies from @known */
	uint32_t frame_count;
};

static void batch_fini(struct batch *batch)
{
	vec_fini(&batch->tokens);
	vec_fini(&batch->frames);
	buf_fini(&batch->text);
	vec_fini(&batch->new_frames);
	arena_fini(&batch->names);
}

static inline struct map_entry *recent_slot(struct scanner *scanner, const struct hashed_line *line)
{
	return &scanner->recent[line->hash % RECENT_LINES];
}

static inline void hash_line(struct scanner *scanner, struct hashed_line *line)
{
	line->is_indented = frame_text_is_indented(line->text);
	if (!line->is_indented)
		return;
	line->hash = XXH3_64bits(line->text.ptr, line->text.len);
	__builtin_prefetch(recent_slot(scanner, line));
}

/* Parses and numbers a line that is not known. Returns its entry, or NULL if it is no frame. */
static const uint64_t *learn_line(struct scanner *scanner, const struct hashed_line *line,
				  struct batch *batch)
{
	struct frame_text frame;

	if (!frame_text_parse_line(line->text, &frame))
		return NULL;
	frame.symbol = arena_copy(&batch->names, frame.symbol);
	frame.path = arena_copy(&batch->names, frame.path);
	vec_push(&batch->new_frames, frame);

	uint64_t *entry = map_put(&scanner->known, line->hash);

	*entry = map_key((uint32_t)line->text.len, scanner->frame_count++);
	return entry;
}

/* The entry of a line that has been seen as a frame, or NULL. */
static inline const uint64_t *find_line(struct scanner *scanner, const struct hashed_line *line)
{
	if (!line->is_indented)
		return NULL;

	struct map_entry *recent = recent_slot(scanner, line);

	if (unlikely(recent->key != line->hash)) {
		const uint64_t *entry = map_get(&scanner->known, line->hash);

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
static inline void add_whole_line(struct scanner *scanner, const struct hashed_line *line,
				  const uint64_t *entry, struct batch *batch)
{
	if (!entry && line->is_indented)
		entry = learn_line(scanner, line, batch);
	if (entry)
		add_frame(batch, scanner->lines.number, (uint32_t)*entry);
	else
		add_text_token(batch, TOKEN_LINE, scanner->lines.number, line->text);
}

/* Takes lines straight from the input's buffer. Returns false where add_line() must take over. */
static bool add_group(struct scanner *scanner, struct batch *batch)
{
	struct slice text = input_peek(scanner->lines.in, 0);
	struct hashed_line group[GROUP_LINES + NEWLINES_BLOCK];
	uint32_t ends[GROUP_LINES + NEWLINES_BLOCK];
	size_t count = newlines_find(text, ends, GROUP_LINES), taken = 0;

	for (size_t i = 0, start = 0; i < count; start = ends[i++] + 1) {
		group[i].text = slice_between(text.ptr + start, text.ptr + ends[i]);
		slice_strip_suffix(&group[i].text, SLICE("\r"));
		hash_line(scanner, &group[i]);
	}
	for (size_t i = 0; i < count; i++)
		if (group[i].is_indented && recent_slot(scanner, &group[i])->key != group[i].hash)
			map_prefetch(&scanner->known, group[i].hash);
	for (; taken < count; taken++) {
		const uint64_t *entry = find_line(scanner, &group[taken]);

		if (!entry && !lines_is_plain(group[taken].text))
			break;
		scanner->lines.number++;
		add_whole_line(scanner, &group[taken], entry, batch);
	}
	input_consume(scanner->lines.in, taken ? ends[taken - 1] + 1 : 0);
	return count && taken == count;
}

/* Takes one line of any kind, reading on if need be. Returns false at the end of the input. */
static bool add_line(struct scanner *scanner, struct batch *batch)
{
	struct lines *lines = &scanner->lines;
	uint32_t old_messages = intern_count(&lines->loss_messages);
	struct hashed_line line;
	enum line_state state = lines_next(lines, &line.text);

	for (uint32_t i = old_messages; i < intern_count(&lines->loss_messages); i++)
		add_text_token(batch, TOKEN_LOSS_MESSAGE, lines->number,
			       intern_key(&lines->loss_messages, i));
	if (state == LINE_WHOLE) {
		hash_line(scanner, &line);
		add_whole_line(scanner, &line, find_line(scanner, &line), batch);
	} else if (state != LINE_NONE) {
		add_text_token(batch, state == LINE_CUT ? TOKEN_CUT_LINE : TOKEN_LONG_LINE,
			       lines->number, line.text);
	}
	return state != LINE_NONE;
}

/* Makes @batch the next tokens, or returns false at the end of the input. */
static bool fill_batch(struct scanner *scanner, struct batch *batch)
{
	uint64_t last_line = scanner->lines.number + BATCH_LINES;

	batch->tokens.len = batch->frames.len = batch->text.len = batch->new_frames.len = 0;
	arena_fini(&batch->names);
	while (scanner->lines.number < last_line &&
	       batch->text.len + batch->names.size < BATCH_TEXT_SIZE)
		if (!add_group(scanner, batch) && !add_line(scanner, batch))
			break;
	memset(buf_reserve(&batch->text, INPUT_PADDING), 0, INPUT_PADDING);
	return batch->tokens.len;
}

/* The thread, and the ring of batches between it and the parser. */

#define RING_BATCHES 32

/* Only very long lines come near these. */
#define MAX_BYTES_AHEAD ((size_t)32 << 20)
#define MAX_BYTES_KEPT ((size_t)1 << 20) /* by a batch that is done with */

/* A short input is done before a thread would have started. */
#define BATCHES_BEFORE_THREAD 4

struct lexer {
	struct scanner scanner;
	struct batch ring[RING_BATCHES];
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t filled, taken; /* the last one taken is still in use */
	size_t bytes_ahead;
	bool has_ended, is_stopped;
};

struct lexer *lexer_new(struct input *in)
{
	struct lexer *lexer = xcalloc(1, sizeof(*lexer));

	lexer->scanner.lines.in = in;
	pthread_mutex_init(&lexer->lock, NULL);
	pthread_cond_init(&lexer->changed, NULL);
	return lexer;
}

void lexer_free(struct lexer *lexer)
{
	if (!lexer)
		return;
	if (lexer->has_thread) {
		pthread_mutex_lock(&lexer->lock);
		lexer->is_stopped = true;
		pthread_cond_signal(&lexer->changed);
		pthread_mutex_unlock(&lexer->lock);
		pthread_join(lexer->thread, NULL);
	}
	for (size_t i = 0; i < RING_BATCHES; i++)
		batch_fini(&lexer->ring[i]);
	lines_fini(&lexer->scanner.lines);
	map_fini(&lexer->scanner.known);
	pthread_cond_destroy(&lexer->changed);
	pthread_mutex_destroy(&lexer->lock);
	free(lexer);
}

static size_t size_of(const struct batch *batch)
{
	return batch->text.len + batch->names.size;
}

/* Called with the lock held, which it lets go of meanwhile. */
static void fill_one(struct lexer *lexer)
{
	struct batch *batch = &lexer->ring[lexer->filled % RING_BATCHES];

	pthread_mutex_unlock(&lexer->lock);

	bool has_tokens = fill_batch(&lexer->scanner, batch);

	pthread_mutex_lock(&lexer->lock);
	lexer->filled += has_tokens;
	lexer->bytes_ahead += size_of(batch);
	lexer->has_ended = !has_tokens;
	pthread_cond_signal(&lexer->changed);
}

static void *fill_all(void *argument)
{
	struct lexer *lexer = argument;

	pthread_mutex_lock(&lexer->lock);
	while (!lexer->has_ended && !lexer->is_stopped) {
		if (lexer->filled - lexer->taken < RING_BATCHES - 1 &&
		    lexer->bytes_ahead < MAX_BYTES_AHEAD)
			fill_one(lexer);
		else
			pthread_cond_wait(&lexer->changed, &lexer->lock);
	}
	pthread_mutex_unlock(&lexer->lock);
	return NULL;
}

static void release_last(struct lexer *lexer)
{
	struct batch *batch = &lexer->ring[(lexer->taken - 1) % RING_BATCHES];

	lexer->bytes_ahead -= size_of(batch);
	if (size_of(batch) > MAX_BYTES_KEPT)
		batch_fini(batch);
	/* Waking the thread for every batch would cost more switches than it saves. */
	if (lexer->filled - lexer->taken <= RING_BATCHES / 2)
		pthread_cond_signal(&lexer->changed);
}

const struct batch *lexer_next(struct lexer *lexer)
{
	const struct batch *batch = NULL;

	pthread_mutex_lock(&lexer->lock);
	if (lexer->taken)
		release_last(lexer);
	if (lexer->taken == BATCHES_BEFORE_THREAD && !lexer->has_thread)
		lexer->has_thread = !pthread_create(&lexer->thread, NULL, fill_all, lexer);
	while (lexer->taken == lexer->filled && !lexer->has_ended) {
		if (lexer->has_thread)
			pthread_cond_wait(&lexer->changed, &lexer->lock);
		else
			fill_one(lexer);
	}
	if (lexer->taken < lexer->filled)
		batch = &lexer->ring[lexer->taken++ % RING_BATCHES];
	pthread_mutex_unlock(&lexer->lock);
	return batch;
}
