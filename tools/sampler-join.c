/* sampler-join - a recording's in-process samples, in place of perf's for the same time. */
#include "base/file.h"
#include "import/perfdata/search_options.h"
#include "join/sampler/join.h"
#include "stream/writer.h"

int main(int argc, char **argv)
{
	struct sampler_options sampler = { 0 };
	struct binary_search search = { 0 };
	bool no_inline = false, is_alone = false;
	const struct cli_option options[] = {
		CLI_FLAG("alone", 0, &is_alone,
			 "read no stream, and give only the in-process samples"),
		CLI_FLAG("interpreter-frames", 0, &sampler.show_interpreter,
			 "show CPython's own C frames between the Python ones"),
		CLI_FLAG("dispatcher-frames", 0, &sampler.show_plumbing,
			 "show the frames of PyTorch's dispatcher, pybind11 and CUDA's insides"),
		CLI_FLAG("no-inline", 0, &no_inline, "leave out inlined frames and C source lines"),
		SEARCH_OPTIONS(&search),
		{ 0 },
	};
	const struct cli cli = {
		.name = "sampler-join",
		.example = "perfpipe read out/perf.data | perfpipe sampler-join out | perfpipe top",
		.summary = "Put a recording's in-process samples in place of perf's for the same "
			   "time.",
		.operands = "DIR [FILE...]",
		.options = options,
	};
	struct cli_operands operands = cli_parse(&cli, argc, argv);
	struct error err;

	if (!operands.len)
		cli_usage("name the recording directory");
	if (is_alone && operands.len > 1)
		cli_usage("--alone takes no FILE");
	if (!file_is_directory(operands.items[0])) {
		error_set(&err, "%s is not a recording directory", operands.items[0]);
		return cli_fail(&err);
	}
	if (!search_options_check(&search, &err))
		return cli_fail(&err);
	/* As read names the stacks that perf takes by default. */
	search.inlines = search.source_names = !no_inline;

	struct cli_operands files = { operands.items + 1, operands.len - 1 };
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);

	if (!is_alone)
		files = cli_or_stdin(files);
	if (!sampler_join(operands.items[0], files, &sampler, &search, writer_sink(writer), &err) ||
	    !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}
