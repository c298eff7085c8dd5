/*
 * perf's text has no grammar: any column may be missing, a name may hold anything, and `2>&1` can
 * put a message inside any line. So this is a state machine over lines. A header opens a sample,
 * frames add to it, and a blank line or the next header closes it. A line that is none of these is
 * held as stray until the line after it shows what it was, and whether it cost a sample.
 */
#include "import/perftext/parser.h"

#include <inttypes.h>

#include "import/perftext/lexer.h"
#include "import/perftext/payload.h"
#include "import/perftext/pending.h"
#include "import/perftext/sideband.h"
#include "import/perftext/stray.h"
#include "import/perftext/warning.h"
#include "stream/sniff.h"

/* With nothing understood in this many lines, the input is something else. */
#define MAX_LINES_BEFORE_FIRST 100000
#define MAX_WARNINGS_SHOWN 20
#define LOOK_AHEAD ((size_t)64 << 10)

/* What the last line was. */
enum last_line {
	LAST_OTHER,
	LAST_FRAME,	 /* its source line may follow */
	LAST_RECORD,	 /* one that is not a sample; it may hold a newline */
	LAST_SPARE_BLANK /* it ended no sample: without columns, that is all a header is */
};

struct parser {
	struct sink *sink;
	struct input *in;
	uint64_t line_number;
	struct slice ahead; /* some of the lines that come next, without their frames */
	struct pending pending;
	struct last_header last_header;
	struct stray stray;
	struct sideband side;
	struct damage damage;
	enum last_line last;
	VEC(bool) is_comm; /* by name_id */
	uint64_t kept, warnings;
	bool saw_stray;	   /* since the last header */
	bool is_perf_text; /* a sample has been seen, be it whole or not */
};

struct parser *parser_new(struct input *in, struct sink *sink)
{
	struct parser *parser = xcalloc(1, sizeof(*parser));

	parser->sink = parser->pending.closed.sink = sink;
	parser->in = in;
	return parser;
}

void parser_free(struct parser *parser)
{
	if (!parser)
		return;
	pending_fini(&parser->pending);
	last_header_fini(&parser->last_header);
	stray_fini(&parser->stray);
	vec_fini(&parser->is_comm);
	free(parser);
}

static bool is_indented(struct slice line)
{
	return line.len && (line.ptr[0] == ' ' || line.ptr[0] == '\t');
}

static void close_sample(struct parser *parser)
{
	parser->kept += pending_close(&parser->pending, &parser->side, &parser->damage);
}

static void open_sample(struct parser *parser, struct slice line, const struct header *header)
{
	close_sample(parser);
	last_header_set(&parser->last_header, line, header);
	pending_open(&parser->pending, header, parser->line_number, parser->sink->cat);
	*vec_at(&parser->is_comm, parser->pending.record.sample.comm) = true;
	parser->is_perf_text = true;
	parser->saw_stray = false;
	parser->side.in_preamble = false;
}

/* Whether the stray lines may be what is left of some of the open sample's. */
static bool stray_harms_sample(const struct parser *parser, bool chain_goes_on)
{
	const struct pending *pending = &parser->pending;
	const struct stray *stray = &parser->stray;

	/* With no path to end it, a symbol may run on into a message. */
	if (pending->chain.depth && pending->chain.last_shape == SHAPE_BARE)
		return true;
	/* A tracepoint's text may have newlines. Other text there is a message in the header. */
	if (pending_has_only_payload(pending))
		return !stray->is_prose || !(pending->columns & COLUMN_EVENT);
	if (pending->is_one_line)
		return chain_goes_on;
	if (stray->is_prose)
		return false;
	/* A trailer that is not known stands where the blank line would. */
	return chain_goes_on || !stray->is_indented || slice_find(stray_last_line(stray), '(');
}

static void note_warning(struct parser *parser)
{
	struct slice rest = buf_slice(&parser->stray.text), first;

	if (parser->warnings++ < MAX_WARNINGS_SHOWN && slice_split(&rest, '\n', &first))
		sink_note(parser->sink, "%s, line %" PRIu64 ": perf said: %.*s",
			  input_name(parser->in), parser->stray.first_line, SLICE_ARGS(first));
}

/* Counts the stray lines as lost, or the sample that they are in. A warning is no loss. */
static void give_up_stray(struct parser *parser, bool chain_goes_on)
{
	struct stray *stray = &parser->stray;

	if (likely(!stray->count))
		return;
	parser->saw_stray = true;
	if (parser->pending.is_open && stray_harms_sample(parser, chain_goes_on))
		pending_spoil(&parser->pending, DAMAGE_BROKEN, stray->first_line);
	else if (stray->is_warning)
		note_warning(parser);
	else
		damage_add(&parser->damage, DAMAGE_STRAY_LINE, stray->count, stray->first_line);
	stray->count = 0;
}

static bool is_known_comm(const struct parser *parser, struct slice comm)
{
	uint32_t name = intern_find(&parser->sink->cat->names, comm);

	return comm.len && name < parser->is_comm.len && parser->is_comm.items[name];
}

/* Whether the next line that starts with @comm does so without the stray lines before it. */
static bool comm_comes_alone(const struct parser *parser, struct slice comm)
{
	struct slice ahead = slice_head(parser->ahead, LOOK_AHEAD);
	SCOPED(buf) start = { 0 };

	buf_printf(&start, "\n%.*s ", SLICE_ARGS(comm));

	const char *found = comm.len ? slice_search(ahead, buf_slice(&start)) : NULL;

	return found &&
	       !slice_ends_with(slice_between(ahead.ptr, found), buf_slice(&parser->stray.text));
}

/* perf prints a newline in a thread's name as it is. Makes @header the whole if that happened. */
static bool join_comm(struct parser *parser, struct slice line, struct header *header)
{
	struct header joined;

	if (!stray_join_header(&parser->stray, line, parser->pending.columns, &joined))
		return false;
	if (!joined.is_padded && !is_known_comm(parser, joined.comm) &&
	    (is_known_comm(parser, header->comm) || comm_comes_alone(parser, header->comm)))
		return false;
	*header = joined;
	parser->stray.count = 0;
	return true;
}

/* Whether the start of @header is on the line before, where a message broke it off. */
static bool header_is_broken(const struct parser *parser, const struct header *header)
{
	const struct pending *last = &parser->pending;
	struct slice last_comm = catalog_name(parser->sink->cat, last->record.sample.comm);
	unsigned missing = last->columns & ~header->columns;
	struct header start;

	if (last->is_open && pending_has_only_payload(last) &&
	    (missing & (COLUMN_COMM | COLUMN_ID | COLUMN_TIME)))
		return true;
	if (!parser->stray.count)
		return false;
	if (missing & COLUMN_COMM)
		return true;
	if (missing && header_parse(stray_last_line(&parser->stray), last->columns, &start))
		return true;
	return slice_strip_suffix(&last_comm, header->comm) && last_comm.len &&
	       slice_starts_with(slice_trim(buf_slice(&parser->stray.text)), last_comm);
}

static void on_header(struct parser *parser, struct slice line, const struct header *header)
{
	bool is_broken = header_is_broken(parser, header);

	if (is_broken && !parser->stray.count)
		parser->pending.is_open = false; /* it was the first part of this sample */
	give_up_stray(parser, false);
	open_sample(parser, line, header);
	if (is_broken)
		pending_spoil(&parser->pending, DAMAGE_BROKEN, parser->line_number);
}

/* Takes the last stray line for the header of the frames that follow it, if it can be one. */
static bool open_from_stray(struct parser *parser)
{
	struct stray *stray = &parser->stray;
	struct header header;

	if (!stray->count ||
	    !header_parse(stray_last_line(stray), parser->pending.columns, &header))
		return false;
	stray->count--;
	on_header(parser, stray_last_line(stray), &header);
	return true;
}

static void open_for_frames(struct parser *parser)
{
	const struct pending *last = &parser->pending;
	/* After a message, a blank line is more likely its end than a run with no columns. */
	bool lacks_header = parser->last != LAST_SPARE_BLANK || parser->stray.count ||
			    (last->columns && (parser->saw_stray || last->damage));
	struct header none;

	give_up_stray(parser, false);
	header_parse(SLICE(""), 0, &none);
	open_sample(parser, SLICE(""), &none);
	if (lacks_header)
		pending_spoil(&parser->pending, DAMAGE_NO_HEADER, parser->line_number);
}

/* Makes the pending sample the one that frames at this line belong to. */
static struct chain *chain_for_frames(struct parser *parser)
{
	struct pending *pending = &parser->pending;

	if ((!pending->is_open || pending->is_one_line) && !open_from_stray(parser) &&
	    !pending->is_open)
		open_for_frames(parser);
	give_up_stray(parser, true);
	pending_start_chain(pending);
	return &pending->chain;
}

static enum last_line on_blank(struct parser *parser)
{
	struct pending *pending = &parser->pending;
	bool ends_sample = pending->is_open && !pending->is_one_line;

	if (!ends_sample && stray_may_start_comm(&parser->stray) &&
	    !slice_ends_with(stray_last_line(&parser->stray), SLICE(" "))) {
		stray_add(&parser->stray, SLICE(""), parser->line_number);
		return LAST_OTHER;
	}
	/* A chain may have no frames. */
	if (!pending->is_open && slice_ends_with(stray_last_line(&parser->stray), SLICE(" ")))
		ends_sample = open_from_stray(parser);

	/* A message or a tracepoint's text may end in a blank line, and the chain go on. */
	bool may_go_on = ends_sample && (parser->stray.count || !pending->has_chain);

	give_up_stray(parser, ends_sample);
	if (may_go_on) {
		pending->has_payload = false;
		pending->is_one_line = true;
		return LAST_OTHER;
	}
	close_sample(parser);
	return ends_sample ? LAST_OTHER : LAST_SPARE_BLANK;
}

static void end_sample(struct parser *parser)
{
	give_up_stray(parser, false);
	close_sample(parser);
}

/* Whether @header has few columns, or none, and then the frame of a sample without a chain. */
static bool is_one_line_sample(const struct header *header)
{
	struct frame_text frame;

	return payload_find_frame(header->payload, &frame) == PAYLOAD_FRAME;
}

static bool try_source_line(struct parser *parser, struct slice line)
{
	struct source_text source;

	if (parser->last != LAST_FRAME ||
	    !source_text_parse(parser->pending.has_chain ? line : payload_without_trailers(line),
			       &source))
		return false;
	chain_add_source(&parser->pending.chain, &source, parser->sink->cat);
	return true;
}

/* Whether @line is one of those that perf prints after a sample or a record. */
static bool follows_sample(const struct pending *pending, struct slice line)
{
	if (!pending->is_open)
		return sideband_continues(line);
	return payload_is_trailer(line) || (!pending->has_chain && sideband_continues(line));
}

/* A line that is neither a header nor a frame. */
static enum last_line on_other(struct parser *parser, struct slice line)
{
	struct frame_text frame;

	if (try_source_line(parser, line))
		return LAST_OTHER;
	if (parser->pending.is_open && stray_join_frame(&parser->stray, line, &frame)) {
		parser->stray.count = 0;
		chain_add(chain_for_frames(parser), &frame, parser->sink->cat);
		return LAST_FRAME;
	}
	if (line.ptr[0] == '#') {
		if (!parser->pending.has_chain || slice_starts_with(line, SLICE("# ========")))
			end_sample(parser);
		sideband_add_comment(&parser->side, line, parser->sink->cat);
	} else if (follows_sample(&parser->pending, line)) {
		end_sample(parser);
	} else if (!parser->side.in_preamble &&
		   !(parser->last == LAST_RECORD && sideband_ends_comm(line))) {
		stray_add(&parser->stray, line, parser->line_number);
	}
	return LAST_OTHER;
}

/* With no columns, a sample without a chain is " %16x SYMBOL". */
static bool is_lone_frame(const struct parser *parser, struct slice line)
{
	const size_t address_end = 17;

	return (!parser->pending.is_open || parser->pending.is_one_line) && line.ptr[0] == ' ' &&
	       line.len >= address_end && line.ptr[address_end - 1] != ' ' &&
	       (line.len == address_end || line.ptr[address_end] == ' ');
}

static bool try_repeated_header(struct parser *parser, struct slice line)
{
	uint64_t period;
	int64_t time_ns;

	if (parser->pending.is_open || parser->stray.count ||
	    !last_header_match(&parser->last_header, line, &time_ns, &period))
		return false;
	pending_reopen(&parser->pending, time_ns, period, parser->line_number);
	parser->side.in_preamble = false;
	return true;
}

/* Whether @line is a frame whose indent was lost, as in a paste. @header is its other reading. */
static bool is_pasted_frame(const struct parser *parser, struct slice line,
			    const struct header *header, struct frame_text *frame)
{
	const struct pending *pending = &parser->pending;
	struct header before;

	if (pending->is_open && !pending->is_one_line)
		return !parser->stray.count && !payload_is_trailer(line) &&
		       frame_text_parse_pasted(line, frame);
	return parser->stray.count && !is_one_line_sample(header) &&
	       !warning_has_opening(stray_last_line(&parser->stray)) &&
	       header_parse(stray_last_line(&parser->stray), pending->columns, &before) &&
	       frame_text_parse_pasted(line, frame);
}

static enum last_line on_frame(struct parser *parser, const struct frame_text *frame)
{
	chain_add(chain_for_frames(parser), frame, parser->sink->cat);
	return LAST_FRAME;
}

static enum last_line on_line(struct parser *parser, struct slice line)
{
	struct frame_text frame;
	struct header header;

	if (!line.len || (line.ptr[0] <= ' ' && !slice_trim(line).len))
		return on_blank(parser);
	if (try_repeated_header(parser, line))
		return LAST_OTHER;

	enum header_match match = header_parse(line, parser->pending.columns, &header);

	/* The start of a frame or source line, and then the next run's first header. */
	if (is_indented(line) && !header.is_padded && parser->pending.is_open &&
	    !parser->pending.is_one_line)
		match = HEADER_NONE;
	if (parser->stray.count && join_comm(parser, line, &header))
		match = HEADER_CERTAIN;
	if (sideband_add_record(&parser->side, line, &header)) {
		end_sample(parser);
		return LAST_RECORD;
	}
	if (match != HEADER_CERTAIN && !frame_text_is_indented(line) &&
	    is_pasted_frame(parser, line, &header, &frame))
		return on_frame(parser, &frame);
	if (match != HEADER_CERTAIN && line.ptr[0] == ' ' && is_lone_frame(parser, line) &&
	    frame_text_parse(line, &frame)) {
		header_parse(SLICE(""), 0, &header);
		header.payload = line;
		match = HEADER_POSSIBLE;
	}
	if (match == HEADER_CERTAIN || (match == HEADER_POSSIBLE && is_one_line_sample(&header))) {
		on_header(parser, line, &header);
		return parser->pending.chain.depth ? LAST_FRAME : LAST_OTHER;
	}
	if (frame_text_parse_line(line, &frame))
		return on_frame(parser, &frame);
	return on_other(parser, line);
}

/* Whether a last line that has no newline is whole all the same, as an editor may leave it. */
static bool ends_whole(const struct parser *parser, struct slice line)
{
	const struct pending *last = &parser->pending;
	const struct chain *chain = &last->chain;
	struct frame_text frame;
	struct header header;

	if (header_parse(line, last->columns, &header) != HEADER_CERTAIN)
		return last->is_open && frame_text_parse(line, &frame) &&
		       (frame_text_is_complete(&frame) ||
			(frame.has_offset && chain->bare_frames && !chain->has_paths));
	if (payload_find_frame(header.payload, &frame) == PAYLOAD_FRAME)
		return frame_text_is_complete(&frame);
	/* Where samples have no frames, the text after the event is not kept anyway. */
	return last->is_open && pending_has_only_payload(last) && header.payload.len &&
	       header.columns == last->columns;
}

/* A line that was cut or is too long costs the sample that it is in, or else one of its own. */
static void on_bad_line(struct parser *parser, struct slice start, enum damage_kind kind)
{
	struct pending *pending = &parser->pending;
	bool may_be_frame = !start.len || is_indented(start);

	if (slice_equal(start, SLICE("\r"))) {
		on_blank(parser);
		return;
	}
	if (slice_starts_with(start, SLICE("#")) || parser->side.in_preamble)
		return;
	if (stray_may_start_comm(&parser->stray))
		parser->stray.count = 0;
	give_up_stray(parser, false);
	if (pending->is_open && (pending->is_one_line ? slice_starts_with(start, SLICE("\t"))
						      : may_be_frame || !pending->has_chain)) {
		pending_spoil(pending, kind, parser->line_number);
		return;
	}
	close_sample(parser);
	damage_add(&parser->damage, kind, 1, parser->line_number);
}

static void on_token(struct parser *parser, const struct batch *batch, const struct token *token)
{
	parser->line_number = token->line_number;
	if (token->kind == TOKEN_FRAMES) {
		chain_add_numbers(chain_for_frames(parser), batch->frames.items + token->start,
				  token->len);
		parser->line_number += token->len - 1;
		parser->last = LAST_FRAME;
		return;
	}

	struct slice from_here = slice_skip(buf_slice(&batch->text), token->start);
	struct slice text = slice_head(from_here, token->len);

	parser->ahead = slice_skip(from_here, token->len);
	if (likely(token->kind == TOKEN_LINE) ||
	    (token->kind == TOKEN_CUT_LINE && ends_whole(parser, text))) {
		parser->last = on_line(parser, text);
	} else if (token->kind == TOKEN_LOSS_MESSAGE) {
		sink_note(parser->sink, "perf said: %.*s", SLICE_ARGS(text));
	} else {
		on_bad_line(parser, text,
			    token->kind == TOKEN_CUT_LINE ? DAMAGE_CUT : DAMAGE_TOO_LONG);
		parser->last = LAST_OTHER;
	}
}

static uint64_t count_stray_lines(const struct parser *parser)
{
	return parser->damage.tallies[DAMAGE_STRAY_LINE].count + parser->stray.count;
}

static void on_batch(struct parser *parser, const struct batch *batch)
{
	struct chain *chain = &parser->pending.chain;
	struct catalog *cat = parser->sink->cat;

	chain_define(chain, batch->new_frames.items, batch->new_frames.len, cat);
	vec_for_each(&batch->tokens, token)
		on_token(parser, batch, token);
	sample_queue_flush(&parser->pending.closed);
}

static void read_tokens(struct parser *parser)
{
	AUTO(lexer) *lexer = lexer_new(parser->in);
	const struct batch *batch;

	while ((parser->is_perf_text || count_stray_lines(parser) < MAX_LINES_BEFORE_FIRST) &&
	       (batch = lexer_next(lexer)))
		on_batch(parser, batch);
}

bool parser_read(struct parser *parser, struct error *err)
{
	struct input *in = parser->in;
	enum input_kind kind = sniff_input(in);

	if (kind == KIND_STREAM || kind == KIND_PERF_DATA || kind == KIND_PACK ||
	    kind == KIND_GPU_RECORDS ||
	    (kind == KIND_OTHER_BINARY && !slice_find(input_peek(in, 0), '\n')))
		return sniff_refuse(in, kind, err);

	/* A thread may be named anything, so the other guesses count only if no sample is found. */
	read_tokens(parser);
	if (parser->is_perf_text || kind == KIND_PERF_TEXT)
		return true;
	if (count_stray_lines(parser) || kind == KIND_JSON || kind == KIND_OTHER_BINARY)
		return sniff_refuse(in, kind, err);
	return true;
}

struct parser_totals parser_finish(struct parser *parser, bool was_cut)
{
	struct pending *pending = &parser->pending;

	give_up_stray(parser, false);
	if (was_cut && pending->is_open && !pending->is_one_line)
		pending_spoil(pending, DAMAGE_CUT, parser->line_number);
	else if (pending->is_open && !pending->is_one_line && !pending->damage)
		pending_mark_unended(pending, parser->side.origin, parser->sink);
	close_sample(parser);
	sample_queue_flush(&pending->closed);
	sideband_report(&parser->side, parser->sink);
	damage_report(&parser->damage, input_name(parser->in), parser->sink);
	return (struct parser_totals){ parser->kept, parser->side.lost_samples };
}

bool parser_read_all(struct input *in, struct sink *sink, struct error *err)
{
	AUTO(parser) *parser = parser_new(in, sink);

	if (!parser_read(parser, err))
		return false;

	const char *damage = input_damage(in);
	struct parser_totals totals = parser_finish(parser, damage);

	if (damage)
		sink_lose(sink, UNKNOWN, "samples", "%s: %s", input_name(in), damage);
	if (!totals.kept)
		sink_note(sink,
			  "%s has no samples: the recording was too short, or perf script failed",
			  input_name(in));
	return true;
}
