/*
 * perfrec, then report. It is no script: a shell would change the command's environment, and one
 * that stood between the user and the command would swallow some signals and double others.
 */
#include <string.h>

#include "base/install.h"
#include "base/mem.h"
#include "supervise/options.h"

int main(int argc, char **argv)
{
	const struct cli about = {
		.name = "run",
		.example = "perfpipe run -o out -- python3 train.py",
		.summary = "Record a command, then write its profile and flame graph and print a "
			   "summary on stderr.",
	};
	AUTO_FREE char *perfrec = install_path("libexec/perfpipe/perfrec");
	AUTO_FREE char *report = install_path("libexec/perfpipe/report");
	AUTO_FREE char **words = xcalloc((size_t)argc + 3, sizeof(*words));
	struct error err;

	words[0] = perfrec;
	words[1] = "--then";
	words[2] = report;
	memcpy(words + 3, argv + 1, (size_t)(argc - 1) * sizeof(*words));
	record_options_parse(about, argc, argv);
	execv(perfrec, words);
	error_errno(&err, "cannot run %s", perfrec);
	return cli_fail(&err);
}
