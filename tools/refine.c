#include "join/refine/refine.h"

#include "stream/writer.h"

int main(int argc, char **argv)
{
	struct refine_options refine = { 0 };
	const struct cli_option options[] = {
		CLI_FLAG("keep-idle", 0, &refine.keeps_idle, "keep the samples of the idle loop"),
		CLI_TEXT("dwarf", 0, "FILE", &refine.dwarf_file,
			 "give each process the better of these stacks and the others"),
		CLI_TEXT("fp", 0, "FILE", &refine.fp_file,
			 "take from these the Go stacks that DWARF cannot give"),
		CLI_FLAG("stamp", 0, &refine.only_stamps,
			 "only mark the records with the host and rank"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "refine",
		.example = "perfpipe read out/perf.data | perfpipe refine out | perfpipe top",
		.summary = "Apply what a recording directory knows to the samples that were read "
			   "from it.",
		.operands = "DIR [FILE...]",
		.options = options,
	};
	struct cli_operands operands = cli_parse(&cli, argc, argv);

	if (!operands.len)
		cli_usage("name the recording directory");
	if (refine.only_stamps && (refine.dwarf_file || refine.fp_file))
		cli_usage("--stamp cannot be used with --dwarf or --fp");
	refine.dir = operands.items[0];
	refine.files = (struct cli_operands){ operands.items + 1, operands.len - 1 };

	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct error err;

	if (!refine_run(&refine, writer_sink(writer), &err) || !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}
