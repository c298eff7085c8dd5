/* tree - the call tree, or a function's callers and callees. */
#include "view/tree.h"

static struct view_options wanted;
static struct tree_options tree = { .min_percent = 1, .limit = 30 };

static const struct cli_option options[] = {
	CLI_WORDS("callers", 0, "NAME", &tree.callers, "who calls this function"),
	CLI_WORDS("callees", 0, "NAME", &tree.callees, "what this function calls"),
	CLI_FLAG("lines", 0, &tree.lines, "a row for each source line"),
	CLI_FLAG("all-frames", 'a', &tree.all_frames, "keep libraries' frames and recursion"),
	CLI_REAL("min", 0, "PERCENT", &tree.min_percent, "the lightest row to show (default 1)"),
	CLI_NUMBER("limit", 'n', "ROWS", &tree.limit,
		   "rows of each tree, or 0 for all (default 30)"),
	CLI_VIEW(&wanted),
	CLI_PARKED(&wanted),
	CLI_FLAG("tsv", 0, &tree.tsv, "tab-separated values with exact weights"),
	{ 0 },
};

static const struct cli cli = {
	.name = "tree",
	.example = "perfpipe tree --callers train.py:step out/profile.pp",
	.summary = "Prints the call tree of your own code, or one function's callers or callees.",
	.operands = "[FILE...]",
	.options = options,
};

int main(int argc, char **argv)
{
	struct cli_operands files = cli_parse(&cli, argc, argv);
	struct error err;
	AUTO(view) *view = view_new(&wanted, KEEP_STACK, &err);
	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");

	if (!view)
		cli_usage("%s", err.message);
	if (!view_load(view, &wanted, files, &err) || !tree_print(view, &tree, out, &err) ||
	    !output_finish(out, &err))
		return cli_fail(&err);
	return cli_done();
}
