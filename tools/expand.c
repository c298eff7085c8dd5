#include "stream/reader.h"
#include "stream/writer.h"

int main(int argc, char **argv)
{
	const struct cli cli = {
		.name = "expand",
		.example = "perfpipe expand profile.pp | grep 'main;parse' | perfpipe fold",
		.summary = "Rewrite a stream as self-contained lines, for grep, sort and awk.",
		.operands = "[FILE...]",
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	AUTO(writer) *writer = writer_to_stdout(WRITER_EXPANDED);
	struct error err;

	if (!reader_read_files(files, writer_sink(writer), 0, &err) || !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}
