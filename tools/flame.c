/* flame - a flame graph, as a page or a picture. */
#include "view/page/flame.h"

int main(int argc, char **argv)
{
	static struct cli_words events;
	struct flame flame = { .title = "Flame graph" };
	const char *path = NULL;
	bool svg = false, no_threads = false;
	const struct cli_option options[] = {
		CLI_FLAG("svg", 0, &svg, "a static picture instead of a page"),
		CLI_TEXT("output", 'o', "FILE", &path,
			 "write FILE, which appears only once it is whole"),
		CLI_TEXT("title", 0, "TEXT", &flame.title, "the title"),
		CLI_WORDS("event", 'e', "NAME", &events, "only this event (default all)"),
		CLI_FLAG("reverse", 0, &flame.reversed, "start from the innermost frames"),
		CLI_FLAG("no-threads", 0, &no_threads,
			 "do not divide stacks by their threads' names"),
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
	AUTO(catalog) *cat = catalog_new();
	AUTO(profile) *profile = profile_new(cat, KEEP_STACK | (no_threads ? 0 : KEEP_COMM));

	if (!profile_load(profile, files, &events, &err))
		return cli_fail(&err);

	AUTO(output) *out = output_open(path, &err);

	if (!out)
		return cli_fail(&err);
	flame.profile = profile;
	(svg ? flame_write_svg : flame_write_html)(&flame, out);
	return output_finish(out, &err) ? cli_done() : cli_fail(&err);
}
