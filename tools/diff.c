/* diff - what changed between two profiles, and whether that is too much. */
#include <math.h>

#include "base/file.h"
#include "import/stacks/folded.h"
#include "stream/sniff.h"
#include "view/diff.h"
#include "view/load.h"
#include "view/page/flame.h"
#include "view/page/samples.h"

static struct view_options wanted;
static struct diff diff = { .limit = 20 };
static uint64_t earlier_runs;
static struct flame flame;
static double fail_above = NAN;
static const char *output_path;
static bool html, svg, absolute, no_threads;

static const struct cli_option options[] = {
	CLI_REAL("fail-above", 0, "PERCENT", &fail_above,
		 "exit 1 if a function gains more than this much of the whole, beyond noise"),
	CLI_FLAG("absolute", 0, &absolute, "compare the weights as they are, not as shares"),
	CLI_NUMBER("runs", 0, "N", &earlier_runs,
		   "the first N profiles are repeats of A, and the rest are repeats of B"),
	CLI_REAL("drift", 0, "PERCENT", &diff.drift_percent,
		 "with --absolute, how much the machine's own speed may differ (default 0)"),
	CLI_VIEW(&wanted),
	CLI_TEXT("output", 'o', "FILE", &output_path,
		 "write FILE, which appears only once it is whole"),
	CLI_CHOICE("by", 0, DIFF_BY_CHOICES, &diff.by, "what a row is (default function)"),
	CLI_CHOICE("sort", 0, "self|total", &diff.order, "the change to sort by (default self)"),
	CLI_NUMBER("limit", 'n', "ROWS", &diff.limit,
		   "rows of each table, or 0 for all (default 20)"),
	CLI_FLAG("tsv", 0, &diff.tsv, "tab-separated values"),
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

static struct profile *new_run(const struct view *view)
{
	struct profile *run = profile_new(view->cat, view->profile->keep);

	run->range = view->profile->range;
	return run;
}

/* difffolded.pl writes both profiles in one file. */
static bool load_pair(struct comparison *comparison, const struct view *view, const char *path,
		      struct error *err)
{
	if (file_is_directory(path))
		cli_usage("give two profiles, the earlier first");

	AUTO(input) *in = input_open(path, err);
	AUTO(profile) *before = new_run(view);
	AUTO(profile) *after = new_run(view);

	if (in && sniff_input(in) != KIND_FOLDED_PAIR)
		cli_usage("give two profiles, the earlier first");
	if (!in || !folded_read_pair(in, &before->sink, &after->sink, err))
		return false;
	profile_settle(before, &wanted.events);
	profile_settle(after, &wanted.events);
	comparison_add_run(comparison, BEFORE, TAKE(before), view->own);
	comparison_add_run(comparison, AFTER, TAKE(after), view->own);
	return true;
}

static bool load(struct comparison *comparison, const struct view *view, struct cli_operands files,
		 struct error *err)
{
	if (files.len == 1)
		return load_pair(comparison, view, files.items[0], err);
	for (size_t i = 0; i < files.len; i++) {
		AUTO(profile) *run = new_run(view);

		if (!profile_read(&run->sink, (struct cli_operands){ files.items + i, 1 }, err))
			return false;
		profile_settle(run, &wanted.events);
		comparison_add_run(comparison, i < MAX(earlier_runs, 1) ? BEFORE : AFTER, TAKE(run),
				   view->own);
	}
	return true;
}

static bool write_page(struct view *view, struct output *out, struct error *err)
{
	AUTO(page_samples) *samples = flame.samples = page_samples_new(view);

	page_samples_add_comparison(samples, flame.comparison);
	return flame_write_page(&flame, out, err);
}

static bool show(struct view *view, const struct comparison *comparison, struct error *err)
{
	AUTO(output) *out = output_open(output_path, err);

	if (!out)
		return false;
	flame.profile = comparison->after;
	flame.comparison = comparison;
	if (svg)
		flame_write_svg(&flame, out);
	else if (!html)
		diff_print(&diff, out);
	else if (!write_page(view, out, err))
		return false;
	return output_finish(out, err);
}

static void check_usage(struct cli_operands files)
{
	size_t on_stdin = 0;

	for (size_t i = 0; i < files.len; i++)
		on_stdin += !strcmp(files.items[i], "-");
	if (!files.len || (!earlier_runs && files.len > 2))
		cli_usage("give two profiles, the earlier first; for repeats, see --runs");
	if (earlier_runs >= files.len)
		cli_usage("--runs leaves no profile for B");
	if (files.len > 2 && (html || svg))
		cli_usage("a flame graph compares one run with one");
	if (on_stdin > 1)
		cli_usage("only one of the profiles can be on stdin");
	if (fail_above < 0 || diff.drift_percent < 0)
		cli_usage("--fail-above and --drift cannot be negative");
}

int main(int argc, char **argv)
{
	struct cli_operands files = cli_parse(&cli, argc, argv);
	struct error err;
	AUTO(view) *view = view_new(&wanted, COMPARISON_KEEP | (no_threads ? 0 : KEEP_COMM), &err);
	SCOPED(comparison) comparison = { .absolute = absolute };

	if (!view)
		cli_usage("%s", err.message);
	check_usage(files);
	view->functions->by_name = true;
	flame.before_path = files.items[0];
	flame.path = files.items[files.len - 1];
	diff.view = view;
	diff.comparison = &comparison;
	if (!load(&comparison, view, files, &err) || !comparison_pair(&comparison, &err) ||
	    !show(view, &comparison, &err))
		return cli_fail(&err);
	if (!html && !svg)
		diff_explain_wholes(&diff);
	return isnan(fail_above) || diff_passes(&diff, fail_above) ? cli_done() : EXIT_FAILURE;
}
