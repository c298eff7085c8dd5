/* wait-dump - a recording's waits, with their frames named. */
#include "base/cli.h"
#include "import/perfdata/search_options.h"
#include "import/wait/wait_dump.h"
#include "stream/writer.h"

int main(int argc, char **argv)
{
	struct wait_dump_options dump = { 0 };
	struct binary_search search = { 0 };
	bool no_inline = false;
	const struct cli_option options[] = {
		CLI_FLAG("interpreter-frames", 0, &dump.show_interpreter,
			 "show CPython's own C frames between the Python ones"),
		CLI_FLAG("dispatcher-frames", 0, &dump.show_plumbing,
			 "show the frames of PyTorch's dispatcher, pybind11 and CUDA's insides"),
		CLI_FLAG("no-inline", 0, &no_inline, "leave out inlined frames and C source lines"),
		SEARCH_OPTIONS(&search),
		{ 0 },
	};
	const struct cli cli = {
		.name = "wait-dump",
		.example = "perfpipe wait-dump out | perfpipe fold",
		.summary = "Turns a recording's waits into a stream, with their frames named.",
		.operands = "[DIR | FILE]...",
		.options = options,
	};
	struct cli_operands paths = cli_or_stdin(cli_parse(&cli, argc, argv));
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct error err;

	if (!search_options_check(&search, &err))
		return cli_fail(&err);
	search.inlines = search.source_names = !no_inline;
	for (size_t i = 0; i < paths.len; i++)
		if (!wait_dump_path(paths.items[i], &dump, &search, writer_sink(writer), &err))
			return cli_fail(&err);
	return writer_finish(writer, &err) ? cli_done() : cli_fail(&err);
}
