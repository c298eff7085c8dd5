/* select - keep some of a stream's records. */
#include "view/select.h"
#include "stream/reader.h"
#include "stream/writer.h"
#include "view/own.h"
#include "view/time_range.h"

int main(int argc, char **argv)
{
	SCOPED(select_options) wanted = { 0 };
	const struct cli_option options[] = {
		CLI_WORDS("pid", 'p', "PID,...", &wanted.pids, "these processes"),
		CLI_WORDS("tid", 't', "TID,...", &wanted.tids, "these threads"),
		CLI_WORDS("comm", 0, "REGEX", &wanted.comms, "threads with such a name"),
		CLI_WORDS("name", 0, "REGEX", &wanted.comms, "the same as --comm"),
		CLI_WORDS("event", 'e', "NAME", &wanted.events, "samples of this event"),
		CLI_WORDS("frame", 0, "NAME", &wanted.frames, "stacks with such a function"),
		CLI_WORDS("exclude", 0, "NAME", &wanted.excluded, "stacks with no such function"),
		CLI_WORDS("dso", 0, "REGEX", &wanted.dsos, "stacks with such a binary or file"),
		CLI_TIME_RANGE(&wanted.from, &wanted.to),
		CLI_WORDS("host", 0, "REGEX", &wanted.hosts, "these machines"),
		CLI_WORDS("rank", 0, "RANK,...", &wanted.ranks, "these ranks"),
		CLI_WORDS("label", 0, "KEY=VALUE", &wanted.labels, "processes with this label"),
		CLI_OWN(&wanted.own),
		CLI_FLAG("invert", 'v', &wanted.invert, "keep the records that fail instead"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "select",
		.example = "perfpipe select --comm worker --from +2 profile.pp | perfpipe top",
		.summary = "Keep the records of a stream that pass every test.",
		.operands = "[FILE...]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	struct error err;
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	AUTO(selection) *selection = selection_new(&wanted, writer_sink(writer), &err);

	if (!selection)
		cli_usage("%s", err.message);
	if (!reader_read_files(files, selection_sink(selection), 0, &err))
		return cli_fail(&err);
	selection_explain(selection);
	return writer_finish(writer, &err) ? cli_done() : cli_fail(&err);
}
