/* read - perf.data to a stream, without perf. */
#include "import/perfdata/search_options.h"
#include "recording/pack/pack.h"

int main(int argc, char **argv)
{
	struct binary_search search = { 0 };
	bool no_inline = false;
	const struct cli_option options[] = {
		CLI_FLAG("no-inline", 0, &no_inline,
			 "leave out inlined functions and source lines"),
		SEARCH_OPTIONS(&search),
		{ 0 },
	};
	const struct cli cli = {
		.name = "read",
		.example = "perfpipe read perf.data | perfpipe fold > profile.folded",
		.summary = "Turns perf.data, a recording directory or a pack into a stream, "
			   "without perf.",
		.operands = "[FILE|DIR...]",
		.options = options,
	};
	struct cli_operands paths = cli_or_stdin(cli_parse(&cli, argc, argv));
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct sink *sink = writer_sink(writer);
	struct error err;

	search.inlines = !no_inline;
	if (!search_options_check(&search, &err))
		return cli_fail(&err);

	AUTO(reading) *reading = reading_new(
		&(struct reading_options){ .search = search, .sink = sink, .writer = writer });

	for (size_t i = 0; i < paths.len; i++)
		if (!pack_read_path(reading, paths.items[i], sink, &err))
			return cli_fail(&err);
	if (!reading_settle(reading, &err) || !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}
