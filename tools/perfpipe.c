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
	"Profiles a program's CPU, GPU and waiting time, down to the line that caused it.\n"
	"\n"
	"Usage: perfpipe COMMAND [ARGUMENT...]\n"
	"\n"
	"Start here\n"
	"  run           record a command, then summarise it and draw its flame graph\n"
	"  report        the same for a recording, a pack or a perf.data\n"
	"  top           a table of functions\n"
	"  tree          the call tree, or who calls a function\n"
	"  annotate      a function's source, with each line's share\n"
	"  diff          what changed between two profiles\n"
	"  doctor        check what this machine can record\n"
	"\n"
	"Other views of a recording or a stream\n"
	"  summary       where the time went, and what was lost\n"
	"  flame         a flame graph with a timeline\n"
	"  fold          folded stacks\n"
	"  export        pprof, Chrome trace, speedscope or gProfiler\n"
	"Recordings\n"
	"  perfrec       record a command, a process or the system, with no report\n"
	"  pack          archive a recording with all that names its frames\n"
	"  reprocess     turn a tree of archived recordings into one profile\n"
	"  perf          the pinned perf\n"
	"Stages that make a stream\n"
	"  gather        from all the sources of a recording\n"
	"  read          from perf.data, without perf\n"
	"  parse         from `perf script` text\n"
	"  unfold        from folded stacks, or another profiler's output\n"
	"  cupti-dump    from raw GPU records\n"
	"  wait-dump     from recorded waits\n"
	"  power         from power sensors or a saved log\n"
	"Stages that change a stream\n"
	"  select        keep some records\n"
	"  expand        write self-contained lines, for grep, sort and awk\n"
	"  sampler-join  put the in-process sampler's stacks in place of perf's\n"
	"  refine        apply what a recording directory knows to its samples\n"
	"  merge-scale   merge py-spy's or rbspy's stacks into perf's\n"
	"  balance       add the CPU time that no sample saw\n"
	"  compact       fold a long recording's oldest part into totals\n"
	"  correlate     put GPU work on the stacks that launched it\n"
	"  energy        share joules among the stacks\n"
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
