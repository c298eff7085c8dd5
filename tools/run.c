/*
 * perfrec, then report. It is no script: a shell would change the command's environment, and one
 * that stood between the user and the command would swallow some signals and double others.
 */
#include <sys/prctl.h>

#include "base/diag.h"
#include "base/install.h"
#include "supervise/perfrec.h"

int main(int argc, char **argv)
{
	const struct cli about = {
		.name = "run",
		.example = "perfpipe run -o out -- python3 train.py",
		.summary = "Record a command, then write its profile and flame graph and print a "
			   "summary on stderr.",
	};
	AUTO_FREE char *report = install_path("libexec/perfpipe/report");
	const struct record_options *options = record_options_parse(about, report, argc, argv);

	diag_set_tool("perfrec");
	prctl(PR_SET_NAME, "perfrec");
	return perfrec_run(options);
}
