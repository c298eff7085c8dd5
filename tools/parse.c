#include "base/cli.h"
#include "import/perftext/parser.h"
#include "import/perftext/script.h"
#include "stream/writer.h"

static bool parse_files(struct cli_operands files, struct sink *sink, struct error *err)
{
	for (size_t i = 0; i < files.len; i++) {
		AUTO(input) *in = input_open(files.items[i], err);

		if (!in || !parser_read_all(in, sink, err))
			return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	struct script_options script = { 0 };
	const struct cli_option options[] = {
		CLI_TEXT("data", 'i', "PERF.DATA", &script.path, "run `perf script` on this file"),
		CLI_FLAG("no-inline", 0, &script.no_inline,
			 "with --data: no inlined frames; faster"),
		CLI_FLAG("srcline", 0, &script.source_lines, "with --data: files and lines; slow"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "parse",
		.example = "perf script | perfpipe parse | perfpipe fold",
		.summary = "Turn `perf script` text into a stream.",
		.operands = "[FILE...]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);

	if (script.path && files.len)
		cli_usage("give either --data or text to read, not both");
	if (!script.path && (script.no_inline || script.source_lines))
		cli_usage("--no-inline and --srcline need --data");

	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct sink *sink = writer_sink(writer);
	struct error err;
	bool good = script.path ? script_read(&script, sink, &err)
				: parse_files(cli_or_stdin(files), sink, &err);

	return good && writer_finish(writer, &err) ? cli_done() : cli_fail(&err);
}
