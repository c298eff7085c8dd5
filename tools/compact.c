/* compact - folds the oldest part of a recording into totals, and reads those back. */
#include "join/totals/compact.h"

#include "join/totals/totals.h"
#include "stream/writer.h"

int main(int argc, char **argv)
{
	uint64_t max_bytes = 0;
	bool has_ended = false, joins = false;
	const struct cli_option options[] = {
		CLI_SIZE("max-disk", 0, "SIZE", &max_bytes, "make room within SIZE"),
		CLI_FLAG("ended", 0, &has_ended, "every collector has stopped"),
		CLI_FLAG("join", 0, &joins,
			 "put the recording's totals into a stream of its detail"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "compact",
		.example =
			"perfpipe gather --detail out | perfpipe compact --join out | perfpipe top",
		.summary = "Fold the oldest part of a running recording into totals by stack and "
			   "minute.",
		.operands = "DIR [FILE...]",
		.options = options,
	};
	struct cli_operands operands = cli_parse(&cli, argc, argv);
	struct error err;

	if (!operands.len || joins == !!max_bytes || (!joins && operands.len > 1))
		cli_usage("name a recording directory, and give either --max-disk or --join");
	if (!joins)
		return compact_recording(operands.items[0], max_bytes, has_ended, &err)
			       ? EXIT_SUCCESS
			       : cli_fail(&err);

	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct cli_operands files = { operands.items + 1, operands.len - 1 };

	if (!totals_join(operands.items[0], files, writer_sink(writer), &err) ||
	    !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}
