/* summary - a profile on one screen. */
#include "view/summary.h"
#include "view/load.h"

static struct summary_options wanted;

static const struct cli_option options[] = {
	CLI_NUMBER("limit", 'n', "N", &wanted.limit,
		   "rows for each event (default what fits a screen)"),
	CLI_FLAG("whole", 0, &wanted.whole, "do not set start-up apart"),
	CLI_FLAG("source", 0, &wanted.source, "show the lines' text, as it does on a terminal"),
	CLI_TIME_RANGE(&wanted.view.from, &wanted.view.to),
	CLI_OWN(&wanted.view.own),
	{ 0 },
};

static const struct cli cli = {
	.name = "summary",
	.example = "perfpipe summary out/profile.pp",
	.summary = "Says what bound a run, which of your lines cost most, and all that was lost.",
	.operands = "[FILE...]",
	.options = options,
};

int main(int argc, char **argv)
{
	struct error err;

	wanted.files = cli_parse(&cli, argc, argv);
	/* A line of source can hold a secret, which has no place in a log. */
	wanted.source |= isatty(STDOUT_FILENO);

	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");
	AUTO(summary) *summary = summary_new(&wanted, &err);

	if (!summary)
		cli_usage("%s", err.message);
	if (!profile_read_quietly(summary_sink(summary), wanted.files, &err))
		return cli_fail(&err);
	summary_print(summary, out);
	return output_finish(out, &err) ? cli_done() : cli_fail(&err);
}
