/* cupti-dump - the injection library's raw records to the stream. */
#include "base/cli.h"
#include "import/gpu/directory.h"
#include "stream/writer.h"

int main(int argc, char **argv)
{
	struct dump_options dump = { 0 };
	struct binary_search search = { 0 };
	bool no_inline = false;
	const struct cli_option options[] = {
		GPU_DUMP_OPTIONS(dump, search, no_inline),
		{ 0 },
	};
	const struct cli cli = {
		.name = "cupti-dump",
		.example = "perfpipe cupti-dump out/gpu | perfpipe correlate | perfpipe fold",
		.summary = "Turns a recording's raw CUDA launches and GPU activity into a stream.",
		.operands = "[DIR/gpu | FILE]...",
		.options = options,
	};
	struct cli_operands paths = cli_or_stdin(cli_parse(&cli, argc, argv));
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct error err;

	search.inlines = !no_inline;
	for (size_t i = 0; i < paths.len; i++)
		if (!gpu_dump_path(paths.items[i], &dump, &search, writer_sink(writer), &err))
			return cli_fail(&err);
	return writer_finish(writer, &err) ? cli_done() : cli_fail(&err);
}
