#include "supervise/options.h"

#include "base/mem.h"
#include "base/number.h"

static void check_usage(const struct record_options *options)
{
	int targets = !!options->pids.len + options->all_cpus + !!options->cgroup;

	if (!targets && !options->command)
		cli_usage("give a command, -p PID, -a or --cgroup");
	if (options->pids.len && targets > 1)
		cli_usage("-p cannot be used with -a or --cgroup");
	if (!options->repeat)
		cli_usage("--repeat must be at least 1");
	if ((options->repeat > 1 || options->retry) && !options->command)
		cli_usage("--repeat and --retry need a command to run");
	if (options->mode == MODE_GPU && !options->command)
		cli_usage("--mode gpu needs a command: CUDA loads its profiler only as a program "
			  "starts");
	if (options->duration_ns < 0 || options->rotate_ns < 0 || options->timeout_ns <= 0)
		cli_usage("--duration, --rotate and --timeout must be positive");
	if (options->output && !*options->output)
		cli_usage("-o needs the name of a directory");
}

const struct record_options *record_options_parse(struct cli about, const char *report, int argc,
						  char **argv)
{
	static struct record_options o = {
		.repeat = 1,
		.timeout_ns = 30 * NS_PER_SECOND,
		.runtime = RUNTIME_PASSIVE,
		.max_memory_bytes = 512 << 20,
	};
	struct cli_option options[] = {
		CLI_TEXT("output", 'o', "DIR", &o.output, "record into DIR (a new perfpipe.out)"),
		CLI_FLAG("force", 'f', &o.force, "replace an earlier recording in DIR"),
		CLI_CHOICE("mode", 0, "auto|cpu|gpu|both", &o.mode,
			   "what to record (both, where CUDA is present)"),
		CLI_WORDS("pid", 'p', "PID", &o.pids,
			  "record these processes and their descendants"),
		CLI_FLAG("all", 'a', &o.all_cpus, "record the whole system"),
		CLI_TEXT("cgroup", 'G', "NAME", &o.cgroup, "record one cgroup"),
		CLI_DURATION("duration", 'd', "TIME", &o.duration_ns, "stop after this long"),
		CLI_NUMBER("freq", 'F', "HZ", &o.rate_hz,
			   "sample at one rate (fast at first, then slower)"),
		CLI_TEXT("event", 'e', "EVENT", &o.event, "sample this event (cpu-clock)"),
		CLI_CHOICE("call-graph", 0, "auto|fp|dwarf|smart", &o.call_graph,
			   "how to take stacks (auto: as the program was built)"),
		CLI_WORDS("perf-arg", 0, "WORD", &o.perf_args, "pass WORD on to perf record"),
		CLI_CHOICE("runtime", 0, "none|auto|passive", &o.runtime,
			   "also profile Python, Ruby, Java and Node"),
		CLI_CHOICE("launch-stacks", 0, "inprocess|uprobe", &o.launch_stacks,
			   "uprobe: also take CUDA launch stacks through perf"),
		CLI_FLAG("no-wait", 0, &o.no_wait, "do not record the time that threads wait"),
		CLI_FLAG("power", 0, &o.power, "also read the power sensors"),
		CLI_NUMBER("repeat", 0, "N", &o.repeat,
			   "run the command N times, into one recording"),
		CLI_NUMBER("retry", 0, "N", &o.retry,
			   "if nothing was sampled, rerun faster, up to N times"),
		CLI_TEXT("ready-file", 0, "FILE", &o.ready_file,
			 "create FILE once every collector is ready"),
		CLI_NUMBER("ready-fd", 0, "FD", &o.ready_fd, "write a line to FD at that moment"),
		CLI_DURATION("timeout", 0, "TIME", &o.timeout_ns,
			     "wait this long for a collector (30s)"),
		CLI_DURATION("rotate", 0, "TIME", &o.rotate_ns, "start a new perf file this often"),
		CLI_SIZE("max-disk", 0, "SIZE", &o.max_disk_bytes,
			 "past SIZE, keep the oldest part only as totals"),
		CLI_SIZE("max-memory", 0, "SIZE", &o.max_memory_bytes,
			 "restart a perf that grows past SIZE (512M)"),
		CLI_TEXT("then", 0, "PROGRAM", &o.then_program,
			 "run `PROGRAM DIR` on the finished recording"),
		{ 0 },
	};

	if (report) {
		options[ARRAY_LEN(options) - 2] = (struct cli_option){ 0 };
		o.then_program = report;
		o.has_summary = true;
	}
	about.operands = "[-p PID | -a | --cgroup NAME] [-- COMMAND [ARGUMENT...]]";
	about.options = options;
	about.runs_command = true;

	struct cli_operands command = cli_parse(&about, argc, argv);

	o.command = command.len ? command.items : NULL;
	check_usage(&o);
	return &o;
}
