#include "import/stacks/unfold.h"

#include "base/cli.h"
#include "base/number.h"
#include "stream/writer.h"

static struct source parse_options(int argc, char **argv, struct cli_operands *files)
{
	struct source source = SOURCE_INIT;
	uint64_t pid = UINT64_MAX;
	double rate_hz;
	const char *rate = NULL;
	const char *start = NULL;
	const struct cli_option options[] = {
		CLI_NUMBER("pid", 'p', "PID", &pid, "the process, where the file does not say"),
		CLI_TEXT("rate", 'r', "HZ", &rate,
			 "samples a second, to weigh them in nanoseconds"),
		CLI_CHOICE("format", 0, FOLDED_FORMATS, &source.format,
			   "who wrote the folded stacks"),
		CLI_CHOICE("unit", 0, FOLDED_UNITS, &source.unit, "what their numbers are"),
		CLI_TEXT("event", 'e', "NAME", &source.event,
			 "what they measure, such as wait (time is CPU time by default)"),
		CLI_TEXT("start", 0, "SECONDS", &start,
			 "the Unix time at which py-spy's trace began"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "unfold",
		.example =
			"perfpipe unfold --pid 4102 py-spy.txt | perfpipe merge-scale perf.pp - | "
			"perfpipe fold",
		.summary = "Turns a runtime profiler's output, folded stacks or a tracer's stacks "
			   "into a stream.",
		.operands = "[FILE...|DIR]",
		.options = options,
	};

	*files = cli_or_stdin(cli_parse(&cli, argc, argv));
	if (pid != UINT64_MAX && pid > INT32_MAX)
		cli_usage("--pid is too large for a process id");
	if (pid != UINT64_MAX)
		source.pid = (int64_t)pid;
	if (rate && number_parse_real(slice_of(rate), &rate_hz))
		source.period_ns = period_of_rate(rate_hz);
	if (rate && !source.period_ns)
		cli_usage("--rate takes a number of samples a second, such as 100");
	if (source.event && (!*source.event || !(source.unit || rate)))
		cli_usage("--event takes a name, and needs --unit or --rate: `--event wait --unit "
			  "us`");
	if (start && !(number_parse_seconds(slice_of(start), &source.start_ns) &&
		       time_is_sane(source.start_ns)))
		cli_usage("--start takes a time as `date +%%s.%%N` prints it");
	return source;
}

int main(int argc, char **argv)
{
	struct cli_operands files;
	struct source source = parse_options(argc, argv, &files);
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	struct error err;

	for (size_t i = 0; i < files.len; i++)
		if (!unfold_path(files.items[i], &source, writer_sink(writer), &err))
			return cli_fail(&err);
	return writer_finish(writer, &err) ? cli_done() : cli_fail(&err);
}
