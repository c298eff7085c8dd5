/* flame - a flame graph, as a page or a picture. */
#include "view/page/flame.h"
#include "view/load.h"
#include "view/page/samples.h"

int main(int argc, char **argv)
{
	static struct view_options wanted;
	struct flame flame = { 0 };
	const char *path = NULL;
	bool svg = false, no_threads = false;
	const struct cli_option options[] = {
		CLI_FLAG("svg", 0, &svg, "a static picture instead of a page"),
		CLI_TEXT("output", 'o', "FILE", &path,
			 "write FILE, which appears only once it is whole"),
		CLI_TEXT("title", 0, "TEXT", &flame.title,
			 "the title (default: the program, and when it ran)"),
		CLI_VIEW(&wanted),
		CLI_FLAG("reverse", 0, &flame.reversed, "start from the innermost frames"),
		CLI_FLAG("no-threads", 0, &no_threads,
			 "do not divide stacks by their threads' names"),
		CLI_FLAG("source", 0, &flame.with_source,
			 "put your sampled source lines in the page"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "flame",
		.example = "perfpipe read perf.data | perfpipe flame > flame.html",
		.summary =
			"Draws a stream or folded stacks as a flame graph that needs no network.",
		.operands = "[FILE...]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	struct error err;
	/* The page's samples have the stacks, so that its profile need not. */
	AUTO(view) *view =
		view_new(&wanted, (svg ? KEEP_STACK : 0) | (no_threads ? 0 : KEEP_COMM), &err);

	if (!view)
		cli_usage("%s", err.message);

	AUTO(page_samples) *samples = svg ? NULL : page_samples_new(view);

	if (!profile_load(view->profile, files, &wanted.events, &err))
		return cli_fail(&err);
	if (samples)
		page_samples_settle(samples);

	AUTO(output) *out = output_open(path, &err);

	if (!out)
		return cli_fail(&err);
	flame.profile = view->profile;
	flame.samples = samples;
	flame.path = files.len ? files.items[0] : NULL;
	if (svg)
		flame_write_svg(&flame, out);
	else if (!flame_write_page(&flame, out, &err))
		return cli_fail(&err);
	return output_finish(out, &err) ? cli_done() : cli_fail(&err);
}
