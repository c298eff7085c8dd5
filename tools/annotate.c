/* annotate - a function's source, with each line's share. */
#include "view/annotate.h"
#include "stream/writer.h"
#include "view/load.h"
#include "view/source.h"

static struct view_options wanted;
static struct annotate_options annotate = { .context = 3, .limit = 3 };
static bool checksums;

static const struct cli_option options[] = {
	CLI_NUMBER("context", 'C', "LINES", &annotate.context,
		   "lines to show around each that has weight (default 3)"),
	CLI_NUMBER("limit", 'n', "N", &annotate.limit,
		   "functions to show, or 0 for all (default 3)"),
	CLI_TEXT("source-dir", 0, "DIR", &annotate.source_dir, "look for the source files here"),
	CLI_FLAG("force", 0, &annotate.force, "show a file even if it may have changed"),
	CLI_VIEW(&wanted),
	CLI_FLAG("tsv", 0, &annotate.tsv, "tab-separated values with exact weights"),
	CLI_FLAG("checksums", 0, &checksums,
		 "take no NAME, and write the checksums of your source files as a stream"),
	{ 0 },
};

static const struct cli cli = {
	.name = "annotate",
	.example = "perfpipe annotate train.py:step out/profile.pp",
	.summary = "Prints a function's source, with each line's share of each event.",
	.operands = "NAME [FILE...]",
	.options = options,
};

/* The profile is not shown here, so its losses are not printed again. */
static bool write_checksums(const struct view *view, struct cli_operands files, struct error *err)
{
	if (!profile_read_quietly(&view->profile->sink, files, err))
		return false;

	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);

	source_put_checksums(view, writer_sink(writer));
	return writer_finish(writer, err);
}

static bool write_listings(const struct view *view, struct cli_operands operands, struct error *err)
{
	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");
	struct cli_operands files = { operands.items + 1, operands.len - 1 };

	annotate.name = operands.items[0];
	return profile_load(view->profile, files, &wanted.events, err) &&
	       annotate_print(view, &annotate, out, err) && output_finish(out, err);
}

int main(int argc, char **argv)
{
	struct cli_operands operands = cli_parse(&cli, argc, argv);
	struct error err;
	AUTO(view) *view = view_new(&wanted, checksums ? 0 : KEEP_STACK, &err);

	if (!view)
		cli_usage("%s", err.message);
	if (!checksums && (!operands.len || (operands.len == 1 && isatty(STDIN_FILENO))))
		cli_usage("name a function, and then a profile");
	if (!(checksums ? write_checksums : write_listings)(view, operands, &err))
		return cli_fail(&err);
	return cli_done();
}
