/* Runs the perf that every other tool uses. All the arguments are perf's own. */
#include "base/cli.h"
#include "base/diag.h"
#include "base/file.h"
#include "base/install.h"

int main(int argc, char **argv)
{
	SCOPED(perf_list) perfs;
	struct error err;

	/* perf itself answers --help with a list of commands, which follows this. */
	if (argc == 2 && !strcmp(argv[1], "--help"))
		file_write_all(STDOUT_FILENO,
			       SLICE("Example: perfpipe perf record -e cpu-clock -g -- ./app\n"));
	diag_set_tool("perf");
	perf_list_init(&perfs);
	if (!perfs.len) {
		error_set(&err,
			  "no perf was built in and none is on PATH; install one, or name it in "
			  "PERFPIPE_PERF");
		return cli_fail(&err);
	}
	argv[0] = perfs.paths[0];
	execv(argv[0], argv);
	error_errno(&err, "cannot run %s", argv[0]);
	return cli_fail(&err);
}
