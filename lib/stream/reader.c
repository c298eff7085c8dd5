#include "stream/reader.h"

#include <inttypes.h>

#include "base/command.h"
#include "base/diag.h"
#include "base/file.h"
#include "base/number.h"
#include "stream/decode.h"
#include "stream/sniff.h"

/* Damaged lines of one sort. They are reported together, so that a bad file is not a flood. */
struct damage {
	int64_t count;
	uint64_t first_line;
};

struct reader {
	struct input *in;
	struct sink *sink;
	unsigned flags;
	struct decoder decoder;
	struct record rec;

	bool in_segment;
	name_id tool; /* that wrote the segment */
	/* Only the count is checked, as `expand | sort` moves these lines about. */
	int64_t missing_ends;
	uint64_t first_stop_line;
	name_id first_stopped_tool;
	struct damage samples, other_lines;
};

static void count_damage(struct reader *reader, bool is_sample)
{
	struct damage *damage = is_sample ? &reader->samples : &reader->other_lines;

	if (!damage->count++)
		damage->first_line = input_line_number(reader->in);
}

static void report_damage(struct reader *reader, const struct damage *damage, const char *what)
{
	if (damage->count)
		sink_lose(reader->sink, damage->count, what,
			  "%s: cut, malformed, over a limit or using an undefined id (first at "
			  "line %" PRIu64 ")",
			  input_name(reader->in), damage->first_line);
}

static void note_open_segment(struct reader *reader)
{
	if (reader->in_segment && !reader->first_stop_line) {
		reader->first_stop_line = input_line_number(reader->in);
		reader->first_stopped_tool = reader->tool;
	}
}

static void report_missing_end(struct reader *reader)
{
	const char *tool = catalog_name(reader->sink->cat, reader->first_stopped_tool).ptr;

	sink_lose(reader->sink, UNKNOWN, "records",
		  "%s: the stream stops at line %" PRIu64
		  " with no #end, so %s died or the file was cut",
		  input_name(reader->in), reader->first_stop_line, *tool ? tool : "its writer");
}

/* Attributes are kept as they are written, but with a tab before each whatever separated them. */
static name_id add_origin(struct catalog *cat, struct slice attributes)
{
	char separator = slice_find(attributes, '\t') ? '\t' : ' ';
	SCOPED(buf) text = { 0 };
	struct slice attribute;

	while (slice_split(&attributes, separator, &attribute)) {
		/* Written again at the end of a line, a CR would be taken for part of CRLF. */
		while (slice_strip_suffix(&attribute, SLICE("\r")))
			continue;
		if (attribute.len) {
			buf_add_byte(&text, '\t');
			buf_add(&text, attribute);
		}
	}
	return catalog_add_name(cat, buf_slice(&text));
}

static bool start_segment(struct reader *reader, struct slice header, struct error *err)
{
	uint64_t version;
	const char *end = number_scan(header.ptr, &version);

	if (end && version > STREAM_VERSION)
		return error_set(err,
				 "%s is a stream of version %" PRIu64 ", and this perfpipe reads "
				 "up to %d; upgrade it",
				 input_name(reader->in), version, STREAM_VERSION);
	note_open_segment(reader);
	reader->missing_ends++;
	if (!end)
		count_damage(reader, false);
	decoder_reset(&reader->decoder);
	reader->in_segment = true;
	reader->tool = 0;
	reader->rec.origin =
		end ? add_origin(reader->sink->cat, slice_between(end, slice_end(header))) : 0;
	reader->sink->origin = reader->rec.origin;
	return true;
}

static bool read_hash_line(struct reader *reader, struct slice line, struct error *err)
{
	struct slice word;

	if (slice_strip_prefix(&line, SLICE(STREAM_MAGIC)))
		return start_segment(reader, line, err);
	slice_split(&line, '\t', &word);
	if (slice_equal(word, SLICE("#end"))) {
		reader->in_segment = false;
		reader->missing_ends--;
	} else if (slice_equal(word, SLICE("#tool")) && slice_split(&line, '\t', &word)) {
		reader->tool = catalog_add_name(reader->sink->cat, word);
	}
	return true;
}

static void show_lost(const struct catalog *cat, const struct lost *lost)
{
	SCOPED(buf) text = { 0 };

	lost_describe(cat, lost, &text);
	diag_print("%s %s", lost->source ? catalog_name(cat, lost->source).ptr : "an earlier stage",
		   buf_string(&text));
}

static void read_record(struct reader *reader, struct slice line)
{
	struct record *rec = &reader->rec;
	enum decoded decoded = decoder_line(&reader->decoder, line, rec);

	if (unlikely(decoded != DECODED_RECORD)) {
		if (decoded == DECODED_DAMAGE)
			count_damage(reader, rec->kind == RECORD_SAMPLE);
		return;
	}
	if (unlikely(rec->kind == RECORD_LOST)) {
		if (!(reader->flags & READER_IGNORE_LOSS))
			diag_mark_loss();
		if (reader->flags & READER_SHOW_LOST && !sink_is_quiet("lost"))
			show_lost(reader->sink->cat, &rec->lost);
	}
	sink_put(reader->sink, rec);
}

/*
 * After `cat cut.pp next.pp`, the empty line that starts a segment ends the cut line instead, which
 * then looks whole and may have the wrong weight or stack. A header next gives it away.
 */
static bool is_cut_by_header(struct reader *reader, struct slice line)
{
	if (likely(slice_end(line)[0] == '\n' && slice_end(line)[1] != '#'))
		return false;
	return reader->in_segment &&
	       slice_starts_with(input_peek(reader->in, 0), SLICE(STREAM_MAGIC));
}

static bool read_lines(struct reader *reader, struct error *err)
{
	enum line_state state;
	struct slice line;

	while ((state = input_line(reader->in, &line)) != LINE_NONE) {
		if (line.len && line.ptr[0] == '#') {
			if (!read_hash_line(reader, line, err))
				return false;
		} else if (unlikely(state != LINE_WHOLE ||
				    (line.len && is_cut_by_header(reader, line)))) {
			count_damage(reader, slice_starts_with(line, SLICE("sample\t")));
		} else if (line.len) {
			read_record(reader, line);
		}
	}
	return true;
}

/* Whether all there is to @in is the start of a header. */
static bool is_cut_header(struct input *in)
{
	struct slice text = input_peek(in, sizeof("\n" STREAM_MAGIC));

	return text.len && slice_starts_with(SLICE("\n" STREAM_MAGIC), text);
}

bool reader_read(struct input *in, struct sink *sink, unsigned flags, struct error *err)
{
	struct reader reader = { .in = in, .sink = sink, .flags = flags, .decoder.cat = sink->cat };
	enum input_kind kind = sniff_input(in);

	if (kind != KIND_STREAM && kind != KIND_EMPTY)
		return sniff_refuse(in, kind, err);
	if (kind == KIND_EMPTY && flags & READER_IGNORE_LOSS)
		return true;
	if (kind == KIND_EMPTY && !input_damage(in)) {
		sink_lose(sink, UNKNOWN, "records", "%s %s", input_name(in),
			  is_cut_header(in)
				  ? "is cut inside its header"
				  : "is empty: the stage before it failed or kept no line");
		return true;
	}

	bool good = read_lines(&reader, err);

	decoder_fini(&reader.decoder);
	if (flags & READER_IGNORE_LOSS)
		return good;
	note_open_segment(&reader);
	report_damage(&reader, &reader.samples, "samples");
	report_damage(&reader, &reader.other_lines, "lines");
	if (input_damage(in))
		sink_lose(sink, UNKNOWN, "records", "%s: %s", input_name(in), input_damage(in));
	else if (good && reader.missing_ends > 0)
		report_missing_end(&reader);
	return good;
}

static bool read_recording(const char *path, struct sink *sink, unsigned flags, struct error *err)
{
	SCOPED(command) gather = { 0 };

	command_add_stage(&gather, "gather");
	command_add(&gather, "--saved");
	command_add(&gather, "--");
	command_add(&gather, "%s", path);
	if (flags & (READER_SHOW_LOST | READER_QUIET_STAGES) && !sink_is_quiet("note"))
		vec_push(&gather.settings,
			 xasprintf(QUIET_VARIABLE "=%s",
				   flags & READER_QUIET_STAGES ? "lost,note" : "lost"));
	if (!command_start(&gather, path, err) ||
	    (input_peek(gather.output, 1).len && !reader_read(gather.output, sink, flags, err)))
		return false;

	int status = command_wait(&gather);
	AUTO_FREE char *ending = command_describe_end(status);

	return !status || error_set(err, "cannot open %s: gather %s", path, ending);
}

bool reader_read_path(const char *path, struct sink *sink, unsigned flags, struct error *err)
{
	if (strcmp(path, "-") && file_is_directory(path))
		return read_recording(path, sink, flags, err);

	AUTO(input) *in = input_open(path, err);

	return in && reader_read(in, sink, flags, err);
}

bool reader_read_files(struct cli_operands files, struct sink *sink, unsigned flags,
		       struct error *err)
{
	files = cli_or_stdin(files);
	for (size_t i = 0; i < files.len; i++)
		if (!reader_read_path(files.items[i], sink, flags, err))
			return false;
	return true;
}
