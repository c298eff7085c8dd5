/* top - a table of where the time went. */
#include "view/top.h"

int main(int argc, char **argv)
{
	static struct view_options wanted;
	struct top_options top = { .limit = 20 };
	const struct cli_option options[] = {
		CLI_CHOICE("by", 0, TOP_BY_CHOICES, &top.by, "what a row is (default function)"),
		CLI_CHOICE("sort", 0, "self|total", &top.order,
			   "what code is sorted by (default self)"),
		CLI_NUMBER("limit", 'n', "ROWS", &top.limit,
			   "rows of each table, or 0 for all (default 20)"),
		CLI_VIEW(&wanted),
		CLI_PARKED(&wanted),
		CLI_FLAG("tsv", 0, &top.tsv, "tab-separated values with exact weights"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "top",
		.example = "perfpipe top --by own out/profile.pp",
		.summary = "Prints the self and total weight of the heaviest functions.",
		.operands = "[FILE...]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	struct error err;
	AUTO(view) *view = view_new(&wanted, top_keep(top.by), &err);
	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");

	if (!view)
		cli_usage("%s", err.message);
	if (!view_load(view, &wanted, files, &err))
		return cli_fail(&err);
	top_print(view, &top, out);
	return output_finish(out, &err) ? cli_done() : cli_fail(&err);
}
