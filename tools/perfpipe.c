/* `perfpipe NAME` runs libexec/perfpipe/NAME, as git does: a `fold` on PATH would hide coreutils'.
 */
#include <stdio.h>

#include "base/cli.h"
#include "base/diag.h"
#include "base/install.h"
#include "base/output.h"

/* The shell completions take the commands from the lines that start with two spaces. */
static const char help[] =
	"Example: perfpipe run -o out -- python3 train.py\n"
	"\n"
	"Filters that turn perf recordings, CUDA activity and runtime profiles into one profile.\n"
	"\n"
	"Usage: perfpipe COMMAND [ARGUMENT...]\n"
	"\n"
	"Record\n"
	"  run          record a command, then report on it\n"
	"  perfrec      record a command, a process or the system into a directory\n"
	"  report       turn a recording into a profile, a flame graph and a summary\n"
	"  reprocess    turn a tree of archived recordings into one profile\n"
	"  doctor       check what this machine can record\n"
	"  pack         archive a recording with all that names its frames\n"
	"  perf         the pinned perf\n"
	"Make a stream\n"
	"  gather       from all the sources of a recording\n"
	"  read         from perf.data, without perf\n"
	"  parse        from `perf script` text\n"
	"  cupti-dump   from raw GPU records\n"
	"  unfold       from a runtime profiler's output, or folded stacks\n"
	"  power        from power sensors or a saved log\n"
	"Change a stream\n"
	"  refine       apply what a recording directory knows to its samples\n"
	"  correlate    put GPU work on the stacks that launched it\n"
	"  merge-scale  merge runtime stacks into perf's\n"
	"  energy       share joules among the stacks\n"
	"  select       keep some records\n"
	"  expand       write self-contained lines, for grep, sort and awk\n"
	"Show a stream\n"
	"  fold         folded stacks\n"
	"  flame        a flame graph\n"
	"  top          a table of functions\n"
	"  diff         what changed between two profiles\n"
	"  summary      totals, losses and the top functions\n"
	"  export       pprof, Chrome trace, speedscope or gProfiler\n"
	"\n"
	"`perfpipe COMMAND --help` shows a command's options. The manual: man perfpipe\n";

static int print(const char *text)
{
	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");
	struct error err;

	output_add(out, slice_of(text));
	return output_finish(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}

static int run_command(char **argv)
{
	const char *name = argv[0];
	AUTO_FREE char *relative = xasprintf("libexec/perfpipe/%s", name);
	AUTO_FREE char *path = install_path(relative);
	struct error err;

	if (!*name || strpbrk(name, "/.") || access(path, F_OK)) {
		diag_print("'%s' is not a command (see `perfpipe --help`)", name);
		return EXIT_USAGE;
	}
	argv[0] = path;
	execv(path, argv);
	error_errno(&err, "cannot run %s", path);
	return cli_fail(&err);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs(help, stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "help") && argc > 2)
		return run_command((char *[]){ argv[2], "--help", NULL });
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return print(help);
	if (!strcmp(argv[1], "--version"))
		return print("perfpipe " PERFPIPE_VERSION "\n");
	return run_command(argv + 1);
}
