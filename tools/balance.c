#include "join/balance.h"

#include "stream/writer.h"

int main(int argc, char **argv)
{
	const struct cli_option options[] = { { 0 } };
	const struct cli cli = {
		.name = "balance",
		.example = "perfpipe read out/perf.data | perfpipe refine out | perfpipe balance "
			   "out | "
			   "perfpipe top",
		.summary = "Add the CPU time that the kernel charged and no sample saw.",
		.operands = "DIR [FILE...]",
		.options = options,
	};
	struct cli_operands operands = cli_parse(&cli, argc, argv);

	if (!operands.len)
		cli_usage("name the recording directory");

	struct cli_operands files = { operands.items + 1, operands.len - 1 };
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct error err;

	if (!balance_run(operands.items[0], files, writer_sink(writer), &err) ||
	    !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}
