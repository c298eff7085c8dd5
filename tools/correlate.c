/* correlate - joins GPU work to the stacks that launched it. */
#include "join/gpu/correlate.h"
#include "stream/reader.h"
#include "stream/writer.h"

int main(int argc, char **argv)
{
	bool only_idle = false, with_idle = false, quiet = false;
	const struct cli_option options[] = {
		CLI_FLAG("idle", 0, &only_idle,
			 "give the CPU stacks that ran while the GPU was idle"),
		CLI_FLAG("with-idle", 0, &with_idle, "give those beside the CPU and GPU samples"),
		CLI_FLAG("quiet", 'q', &quiet, "do not print the matched and unmatched totals"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "correlate",
		.example = "perfpipe cupti-dump out/gpu | perfpipe correlate | perfpipe fold",
		.summary = "Joins kernels, copies and memsets to the stacks that launched them.",
		.operands = "[FILE...]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	enum correlate_output output = with_idle ? CORRELATE_WITH_IDLE : CORRELATE_GPU;
	struct error err;

	if (only_idle && with_idle)
		cli_usage("give --idle or --with-idle, not both");
	if (only_idle)
		output = CORRELATE_ONLY_IDLE;

	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	AUTO(correlate) *correlate = correlate_new(writer_sink(writer), output);

	if (!reader_read_files(files, correlate_sink(correlate), 0, &err) ||
	    !correlate_finish(correlate, &err) || !writer_finish(writer, &err))
		return cli_fail(&err);
	if (!quiet)
		correlate_print_totals(correlate);
	return cli_done();
}
