/* diff - what changed between two profiles, and whether that is too much. */
#include <math.h>

#include "view/diff.h"
#include "view/page/flame.h"

static struct cli_words events;
static struct diff_options table = { .limit = 20 };
static struct flame flame = { .title = "Differential flame graph" };
static double fail_above = NAN;
static const char *output_path;
static bool html, svg, absolute, no_threads;

static const struct cli_option options[] = {
	CLI_REAL("fail-above", 0, "PERCENT", &fail_above,
		 "exit 1 if a function gains more than this much of the whole, beyond noise"),
	CLI_FLAG("absolute", 0, &absolute, "compare the weights as they are, not as shares"),
	CLI_WORDS("event", 'e', "NAME", &events, "only this event (default all)"),
	CLI_TEXT("output", 'o', "FILE", &output_path,
		 "write FILE, which appears only once it is whole"),
	CLI_CHOICE("sort", 0, "self|total", &table.order, "the change to sort by (default self)"),
	CLI_NUMBER("limit", 'n', "ROWS", &table.limit,
		   "rows of each table, or 0 for all (default 20)"),
	CLI_FLAG("tsv", 0, &table.tsv, "tab-separated values"),
	CLI_FLAG("flame", 0, &html, "a red and blue flame graph, as a page"),
	CLI_FLAG("svg", 0, &svg, "the same as a static picture"),
	CLI_TEXT("title", 0, "TEXT", &flame.title, "the flame graph's title"),
	CLI_FLAG("reverse", 0, &flame.reversed, "start it from the innermost frames"),
	CLI_FLAG("no-threads", 0, &no_threads, "do not divide it by the threads' names"),
	{ 0 },
};

static const struct cli cli = {
	.name = "diff",
	.example = "perfpipe diff --fail-above 5 before.pp after.pp",
	.summary = "Compares two profiles function by function, each as shares of its own total.",
	.operands = "A B",
	.options = options,
};

static bool load(struct profile *profile, char *path, struct error *err)
{
	if (!profile_read(&profile->sink, (struct cli_operands){ (char *[]){ path, NULL }, 1 },
			  err))
		return false;
	profile_settle(profile, &events);
	return true;
}

static bool show(const struct comparison *comparison, struct error *err)
{
	AUTO(output) *out = output_open(output_path, err);

	if (!out)
		return false;
	flame.profile = comparison->after;
	flame.comparison = comparison;
	if (svg)
		flame_write_svg(&flame, out);
	else if (html)
		flame_write_html(&flame, out);
	else
		diff_print(comparison, &table, out);
	return output_finish(out, err);
}

int main(int argc, char **argv)
{
	struct cli_operands files = cli_parse(&cli, argc, argv);

	if (files.len != 2)
		cli_usage("give two profiles, the earlier first");
	if (!strcmp(files.items[0], "-") && !strcmp(files.items[1], "-"))
		cli_usage("only one of the profiles can be on stdin");
	if (fail_above < 0)
		cli_usage("--fail-above cannot be negative");

	struct error err;
	AUTO(catalog) *cat = catalog_new();
	AUTO(profile) *before = profile_new(cat, KEEP_STACK | (no_threads ? 0 : KEEP_COMM));
	AUTO(profile) *after = profile_new(cat, before->keep);
	SCOPED(comparison) comparison = { .before = before, .after = after, .absolute = absolute };

	if (!load(before, files.items[0], &err) || !load(after, files.items[1], &err) ||
	    !comparison_pair(&comparison, &err) || !show(&comparison, &err))
		return cli_fail(&err);
	return isnan(fail_above) || diff_passes(&comparison, fail_above) ? cli_done()
									 : EXIT_FAILURE;
}
