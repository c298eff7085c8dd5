/*
 * choose_reader.c - reads a perf.data with whichever reader gets through it.
 *
 * The readers are `perfpipe read` and `perf script` of each perf there is. One may crash on a file
 * that another reads, so each runs as a process of its own. All give a file's samples in the order
 * of their times. So nothing has to be kept for a second try: samples are passed on as they come,
 * and when a reader stops early the next one starts again and skips as many as were passed on.
 *
 * Only the lines after a reader's last sample are held back. They say how it ended, which is no
 * loss if a later reader gets further.
 */
#include <inttypes.h>

#include "base/command.h"
#include "base/install.h"
#include "recording/gather.h"
#include "recording/recording.h"
#include "stream/writer.h"

#define END_LINE "#end\n"

struct file_read {
	const struct gather_options *options;
	const char *path;
	struct output *out;
	uint64_t samples;     /* passed on, by all the readers so far */
	struct buf best_tail; /* of the reader that got furthest */
	char *best_reader;
	struct buf failures;
};

/* One reader's try. */
struct attempt {
	uint64_t samples;
	int open_segments; /* in what was passed on */
	struct buf tail;
	struct buf perf_failure;
};

static void file_read_fini(struct file_read *file)
{
	buf_fini(&file->best_tail);
	free(file->best_reader);
	buf_fini(&file->failures);
}

static void attempt_fini(struct attempt *attempt)
{
	buf_fini(&attempt->tail);
	buf_fini(&attempt->perf_failure);
}

/* @perf is NULL for `perfpipe read`. */
static void describe_command(struct command *command, const struct file_read *file,
			     const char *perf)
{
	const struct gather_options *options = file->options;

	command_add_stage(command, perf ? "parse" : "read");
	if (options->no_inline)
		command_add(command, "--no-inline");
	if (perf) {
		vec_push(&command->settings, xasprintf("PERFPIPE_PERF=%s", perf));
		command_add(command, "--data=%s", file->path);
		return;
	}
	if (options->search.symfs)
		command_add(command, "--symfs=%s", options->search.symfs);
	if (options->search.kallsyms)
		command_add(command, "--kallsyms=%s", options->search.kallsyms);
	if (options->search.cache_dir)
		command_add(command, "--buildid-dir=%s", options->search.cache_dir);
	command_add(command, "--");
	command_add(command, "%s", file->path);
}

static char *reader_name(const char *perf)
{
	if (!perf)
		return xstrdup("perfpipe read");
	if (slice_ends_with(slice_of(perf), SLICE("/perf-pinned")))
		return xstrdup("the pinned perf script");
	return xasprintf("%s script", perf);
}

static struct slice field_at(struct slice line, size_t index)
{
	struct slice field = { 0 };

	for (size_t i = 0; i <= index; i++)
		if (!slice_split(&line, '\t', &field))
			return SLICE("");
	return field;
}

/* parse outlives its perf, and says how that ended in a loss whose source is "perf". */
static void look_for_perf_failure(struct attempt *attempt, struct slice lost)
{
	enum { SOURCE = 3, REASON = 5 };
	struct slice reason = field_at(lost, REASON);
	const char *rest = slice_search(reason, SLICE(" on "));

	if (slice_equal(field_at(lost, SOURCE), SLICE("perf")))
		buf_add(&attempt->perf_failure, rest ? slice_between(reason.ptr, rest) : reason);
}

static void take_line(struct file_read *file, struct attempt *attempt, struct slice line)
{
	bool is_repeat = attempt->samples < file->samples;

	if (slice_starts_with(line, SLICE("sample\t")) ||
	    slice_starts_with(line, SLICE("launch\t"))) {
		attempt->samples++;
		if (is_repeat)
			return;
		file->samples++;
		output_add(file->out, buf_slice(&attempt->tail));
		attempt->tail.len = 0;
		attempt->open_segments = 1;
		output_add(file->out, line);
		output_add_byte(file->out, '\n');
		return;
	}
	if (slice_starts_with(line, SLICE("lost\t"))) {
		look_for_perf_failure(attempt, line);
		if (is_repeat)
			return;
	}
	buf_add(&attempt->tail, line);
	buf_add_byte(&attempt->tail, '\n');
}

/* Ends the segment that was being passed on, and keeps how the reader ended as a segment. */
static void keep_tail(struct file_read *file, struct attempt *attempt)
{
	struct slice rest = buf_slice(&attempt->tail), line;

	file->best_tail.len = 0;
	while (slice_split(&rest, '\n', &line)) {
		if (!slice_starts_with(line, SLICE("lost\t")) &&
		    !slice_starts_with(line, SLICE("note\t")))
			continue;
		buf_add(&file->best_tail, line);
		buf_add_byte(&file->best_tail, '\n');
	}
	output_add(file->out, SLICE(END_LINE));
}

/* Returns whether the reader got to the end of the file. */
static bool try_reader(struct file_read *file, const char *perf)
{
	SCOPED(command) command = { .drops_stderr = file->failures.len };
	SCOPED(attempt) attempt = { 0 };
	AUTO_FREE char *name = reader_name(perf);
	struct slice line;
	struct error err;

	describe_command(&command, file, perf);
	if (!command_start(&command, name, &err)) {
		buf_printf(&file->failures, "; %s", err.message);
		return false;
	}
	while (!file->out->failure && input_line(command.output, &line) == LINE_WHOLE)
		take_line(file, &attempt, line);

	int status = command_wait(&command);
	AUTO_FREE char *ending = command_describe_end(status);
	bool is_whole = file->out->failure || (!status && !attempt.perf_failure.len);

	if (is_whole)
		output_add(file->out, buf_slice(&attempt.tail));
	else if (attempt.open_segments)
		keep_tail(file, &attempt);
	if (!is_whole && status)
		buf_printf(&file->failures, "; %s %s", name, ending);
	else if (!is_whole)
		buf_printf(&file->failures, "; %s stopped early (%s)", name,
			   buf_string(&attempt.perf_failure));
	if (is_whole || attempt.open_segments) {
		free(file->best_reader);
		file->best_reader = TAKE(name);
	}
	return is_whole;
}

static bool try_each_reader(struct file_read *file)
{
	SCOPED(perf_list) perfs = { 0 };
	bool prefers_perf = file->options->reader == GATHER_READER_PERF;

	if (!prefers_perf && try_reader(file, NULL))
		return true;
	perf_list_init(&perfs);
	for (size_t i = 0; i < perfs.len; i++)
		if (try_reader(file, perfs.paths[i]))
			return true;
	return prefers_perf && try_reader(file, NULL);
}

/* Returns whether anything could be read. */
static bool read_file(const struct gather_options *options, const char *path, struct writer *writer,
		      struct output *out)
{
	SCOPED(file_read) file = { .options = options, .path = path, .out = out };
	bool is_whole = try_each_reader(&file);
	const char *name = slice_basename(slice_of(path)).ptr;

	if (!file.failures.len)
		return true;

	const char *failures = buf_string(&file.failures) + strlen("; ");

	if (is_whole) {
		sink_note(writer_sink(writer), "%s: %s; %s read it to the end", name, failures,
			  file.best_reader);
	} else if (file.samples) {
		sink_lose(writer_sink(writer), UNKNOWN, "samples",
			  "%s: %s; kept the first %" PRIu64 " samples", name, failures,
			  file.samples);
		output_add(out, buf_slice(&file.best_tail));
	} else {
		sink_lose(writer_sink(writer), UNKNOWN, "samples", "nothing could read %s: %s",
			  name, failures);
	}
	writer_restart(writer);
	return is_whole || file.samples;
}

bool gather_perf_files(const struct gather_options *options, const char *path, const char *stem,
		       struct output *out)
{
	AUTO(catalog) *cat = catalog_new();
	AUTO(writer) *writer = writer_new(cat, out, WRITER_COMPACT);
	SCOPED(listing) files = { 0 };
	struct error ignored;
	size_t good = 0;

	if (recording_classify(path) == RECORDING_KIND_FILE)
		vec_push(&files, xstrdup(path));
	else
		recording_list_perf_files(&files, path, stem);
	vec_for_each(&files, file)
		good += read_file(options, *file, writer, out);
	if (!files.len)
		writer_finish(writer, &ignored); /* a stream with nothing in it */
	return good || !files.len;
}
