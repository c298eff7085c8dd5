#include "view/summary.h"
#include "stream/reader.h"

int main(int argc, char **argv)
{
	uint64_t limit = 5;
	const struct cli_option options[] = {
		CLI_NUMBER("limit", 'n', "N", &limit, "functions to show for each event (5)"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "summary",
		.example = "perfpipe read perf.data | perfpipe summary",
		.summary = "Print a profile's totals, its top functions and all that was lost.",
		.operands = "[FILE...]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");
	AUTO(summary) *summary = summary_new();
	struct error err;

	if (!reader_read_files(files, summary_sink(summary), 0, &err))
		return cli_fail(&err);
	summary_print(summary, limit, out);
	return output_finish(out, &err) ? cli_done() : cli_fail(&err);
}
