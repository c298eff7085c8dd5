/* correlate - joins GPU work to the stacks that launched it. */
#include "join/gpu/correlate.h"
#include "base/number.h"
#include "import/gpu/directory.h"
#include "stream/reader.h"
#include "stream/writer.h"

int main(int argc, char **argv)
{
	bool only_idle = false, with_idle = false, sums = false, quiet = false, no_inline = false;
	struct cli_words cuts = { 0 };
	struct dump_options dump = { 0 };
	struct binary_search search = { 0 };
	const struct cli_option options[] = {
		CLI_FLAG("idle", 0, &only_idle,
			 "give the CPU stacks that ran while the GPU was idle"),
		CLI_FLAG("with-idle", 0, &with_idle, "give those beside the CPU and GPU samples"),
		CLI_FLAG("sum", 0, &sums, "give one sample for each stack, thread and device"),
		CLI_WORDS("cut", 0, "TIME", &cuts, "split idle time at this time; may repeat"),
		CLI_FLAG("quiet", 'q', &quiet, "do not print the matched and unmatched totals"),
		GPU_DUMP_OPTIONS(dump, search, no_inline),
		{ 0 },
	};
	const struct cli cli = {
		.name = "correlate",
		.example = "perfpipe correlate --sum out/gpu | perfpipe fold",
		.summary = "Joins kernels, copies and memsets to the stacks that launched them.",
		.operands = "[FILE | DIR/gpu]...",
		.options = options,
	};
	struct cli_operands files = cli_or_stdin(cli_parse(&cli, argc, argv));
	enum correlate_output output = with_idle ? CORRELATE_WITH_IDLE : CORRELATE_GPU;
	struct error err;

	if (only_idle + with_idle + sums > 1)
		cli_usage("give only one of --idle, --with-idle and --sum");
	if (sums)
		output = CORRELATE_SUMS;
	if (only_idle)
		output = CORRELATE_ONLY_IDLE;

	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	AUTO(correlate) *correlate = correlate_new(writer_sink(writer), output);
	struct sink *sink = correlate_sink(correlate);

	vec_for_each(&cuts, cut) {
		int64_t time_ns;

		if (!number_parse_seconds(slice_of(*cut), &time_ns))
			cli_usage("--cut: expected a time such as 333.7, not '%s'", *cut);
		correlate_cut_at(correlate, time_ns);
	}
	vec_fini(&cuts);
	search.inlines = !no_inline;
	for (size_t i = 0; i < files.len; i++) {
		const char *path = files.items[i];

		if (gpu_path_is_raw(path) ? !gpu_dump_path(path, &dump, &search, sink, &err)
					  : !reader_read_path(path, sink, 0, &err))
			return cli_fail(&err);
	}
	if (!correlate_finish(correlate, &err) || !writer_finish(writer, &err))
		return cli_fail(&err);
	if (!quiet)
		correlate_print_totals(correlate);
	return cli_done();
}
