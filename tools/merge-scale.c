#include "base/cli.h"
#include "base/number.h"
#include "join/merge/merge.h"
#include "stream/writer.h"

int main(int argc, char **argv)
{
	struct merge_options merge = { .offset_ns = UNKNOWN };
	const char *offset = NULL;
	const struct cli_option options[] = {
		CLI_FLAG("scale", 0, &merge.scale, "scale even the samples that have times"),
		CLI_TEXT("event", 'e', "NAME", &merge.event, "perf's event to merge into"),
		CLI_TEXT("offset", 0, "SECONDS", &offset,
			 "add this to the runtime's times to get perf's"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "merge-scale",
		.example = "perfpipe unfold out/runtime | perfpipe merge-scale perf.pp - | "
			   "perfpipe fold",
		.summary =
			"Merges the stacks of runtime profilers into perf's, process by process.",
		.operands = "PERF.pp RUNTIME.pp...",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	struct error err;

	if (!files.len)
		cli_usage("name perf's stream, then the runtime streams; - is standard input");
	if (offset && !number_parse_seconds(slice_of(offset), &merge.offset_ns))
		cli_usage("--offset takes seconds, such as -1798197095.41");

	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);

	if (!merge_files(&merge, files, writer_sink(writer), &err) || !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}
