/* read - perf.data to a stream, without perf. */
#include "base/file.h"
#include "import/perfdata/perf_reader.h"
#include "import/perfdata/search_options.h"
#include "recording/gather.h"
#include "recording/recording.h"
#include "stream/sniff.h"

/* A recording has more sources than perf's files, and is the same whichever command opens it. */
static bool read_recording(const struct perf_reader_options *options, const char *path,
			   struct input *pack, struct error *err)
{
	const struct gather_options gather = { .no_inline = !options->search.inlines,
					       .search = options->search };
	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");

	writer_restart(options->writer);
	writer_flush(options->writer);
	return (pack ? gather_pack(&gather, pack, out, err)
		     : gather_path(&gather, path, out, err)) &&
	       output_finish(out, err);
}

static bool read_path(struct perf_reader *reader, const struct perf_reader_options *options,
		      const char *path, struct error *err)
{
	/* Settling first ends the threads that load symbols. */
	if (recording_classify(path) != RECORDING_KIND_FILE)
		return perf_reader_settle(reader, err) && read_recording(options, path, NULL, err);
	if (file_is_directory(path))
		return perf_reader_add_path(reader, path, err);

	AUTO(input) *in = input_open(path, err);

	if (in && sniff_input(in) == KIND_PACK)
		return perf_reader_settle(reader, err) && read_recording(options, path, in, err);
	return in && perf_reader_add_input(reader, TAKE(in), path, err);
}

int main(int argc, char **argv)
{
	struct binary_search search = { 0 };
	bool no_inline = false;
	const struct cli_option options[] = {
		CLI_FLAG("no-inline", 0, &no_inline,
			 "leave out inlined functions and source lines"),
		SEARCH_OPTIONS(&search),
		{ 0 },
	};
	const struct cli cli = {
		.name = "read",
		.example = "perfpipe read perf.data | perfpipe fold > profile.folded",
		.summary = "Turns perf.data, a recording directory or a pack into a stream, "
			   "without perf.",
		.operands = "[FILE|DIR...]",
		.options = options,
	};
	struct cli_operands paths = cli_or_stdin(cli_parse(&cli, argc, argv));
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct sink *sink = writer_sink(writer);
	struct error err;

	search.inlines = !no_inline;
	if (!search_options_check(&search, &err))
		return cli_fail(&err);

	const struct perf_reader_options wanted = { .search = search,
						    .sink = sink,
						    .writer = writer };
	AUTO(perf_reader) *reader = perf_reader_new(&wanted);

	for (size_t i = 0; i < paths.len; i++)
		if (!read_path(reader, &wanted, paths.items[i], &err))
			return cli_fail(&err);
	if (!perf_reader_settle(reader, &err) || !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}
