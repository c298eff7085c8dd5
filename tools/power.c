/* power - power readings to the stream, from this machine's sensors or from a saved log. */
#include <fcntl.h>

#include "base/cli.h"
#include "base/number.h"
#include "collect/power/monitor.h"
#include "import/power/log.h"
#include "stream/writer.h"

#define NO_FD UINT64_MAX

static bool import_logs(struct cli_operands files, const struct log_options *options,
			struct sink *sink, struct error *err)
{
	for (size_t i = 0; i < files.len; i++) {
		AUTO(input) *in = input_open(files.items[i], err);

		if (!in || !log_import(in, options, sink, err))
			return false;
	}
	return true;
}

static bool read_sensors(const struct monitor_options *options, const char *path,
			 uint64_t max_bytes, struct error *err)
{
	AUTO(power_file) *file = power_file_open(path, max_bytes, err);

	if (!file)
		return false;
	monitor_run(options, file);
	return power_file_finish(file, err);
}

int main(int argc, char **argv)
{
	struct log_options log = { 0 };
	int64_t duration_ns = 0;
	uint64_t ready_fd = NO_FD, max_bytes = 0;
	const char *path = NULL;
	bool from_log = false;
	const struct cli_option options[] = {
		CLI_DURATION("interval", 'i', "TIME", &log.interval_ns,
			     "between readings (default 100ms), or between a log's polls"),
		CLI_DURATION("duration", 'd', "TIME", &duration_ns,
			     "stop after TIME, not at Ctrl-C"),
		CLI_NUMBER("ready-fd", 0, "FD", &ready_fd,
			   "write a line to FD after the first reading"),
		CLI_TEXT("output", 'o', "FILE", &path, "write the readings here, not to stdout"),
		CLI_SIZE("max-disk", 0, "SIZE", &max_bytes,
			 "keep that file within SIZE, by thinning its older readings"),
		CLI_FLAG("from-log", 0, &from_log,
			 "import logs of nvidia-smi or AMD uProf instead"),
		CLI_TEXT("columns", 0, "LIST", &log.columns,
			 "a log's columns, whatever its header says"),
		CLI_NUMBER("gpus", 0, "N", &log.gpus, "the GPUs in a log without an index column"),
		CLI_TEXT("host", 0, "NAME", &log.host, "the machine that a log is from"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "power",
		.example = "perfpipe power --duration 10s | perfpipe energy --total",
		.summary = "Writes the power that GPUs and CPU packages draw, as a stream.",
		.operands = "[--from-log [CSV...]]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);

	if (!from_log && (files.len || log.columns || log.gpus || log.host))
		cli_usage("files, --columns, --gpus and --host go with --from-log");
	if (from_log && (duration_ns || ready_fd != NO_FD || path))
		cli_usage("--duration, --ready-fd and --output do not go with --from-log");
	if (max_bytes && (!path || !strcmp(path, "-")))
		cli_usage("--max-disk needs a file, from --output");
	if (log.interval_ns && log.interval_ns < NS_PER_MS)
		cli_usage("--interval is at least 1ms");
	if (ready_fd != NO_FD && (ready_fd > INT32_MAX || fcntl((int)ready_fd, F_GETFD) < 0))
		cli_usage("--ready-fd is not an open descriptor");

	const struct monitor_options monitor = { log.interval_ns ?: 100 * NS_PER_MS, duration_ns,
						 ready_fd == NO_FD ? -1 : (int)ready_fd };
	struct error err;

	if (!from_log)
		return read_sensors(&monitor, path, max_bytes, &err) ? cli_done() : cli_fail(&err);

	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);

	if (!import_logs(cli_or_stdin(files), &log, writer_sink(writer), &err))
		return cli_fail(&err);
	return writer_finish(writer, &err) ? cli_done() : cli_fail(&err);
}
