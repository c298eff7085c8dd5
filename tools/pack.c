/* pack - a recording and its symbols in one archive. */
#include "export/pack.h"
#include "import/perfdata/search_options.h"
#include "recording/unpack.h"
#include "stream/sink.h"

static bool extract(const char *path, const char *dir, struct sink *sink, struct error *err)
{
	AUTO(input) *in = input_open(path, err);

	return in && pack_extract(in, dir, sink, err);
}

int main(int argc, char **argv)
{
	struct binary_search search = { 0 };
	bool extracts = false, no_inline = false;
	const char *output = NULL;
	const struct cli_option options[] = {
		CLI_TEXT("output", 'o', "FILE", &output,
			 "the pack: zstd if its name ends in zst, else gzip"),
		CLI_FLAG("extract", 'x', &extracts,
			 "unpack the operand into the new directory that -o names"),
		CLI_FLAG("no-inline", 0, &no_inline,
			 "leave out debug information, for a smaller pack"),
		SEARCH_OPTIONS(&search),
		{ 0 },
	};
	const struct cli cli = {
		.name = "pack",
		.example = "perfpipe pack out -o run.tar.gz && perfpipe read run.tar.gz | perfpipe "
			   "top",
		.summary = "Makes one archive of a recording and all that is needed to name its "
			   "frames.",
		.operands = "DIR|PERF.DATA",
		.options = options,
	};
	struct cli_operands paths = cli_parse(&cli, argc, argv);

	if (paths.len != 1 || !output)
		cli_usage(extracts ? "name one pack, and a new directory with -o"
				   : "name one recording, and the pack with -o");
	if (!extracts && !strcmp(output, "-") && isatty(STDOUT_FILENO))
		cli_usage("a pack is not for a terminal; name a file with -o");

	AUTO(catalog) *cat = catalog_new();
	struct sink sink = null_sink(cat);
	struct error err;

	search.inlines = !no_inline;
	if (!search_options_check(&search, &err))
		return cli_fail(&err);
	if (extracts ? !extract(paths.items[0], output, &sink, &err)
		     : !pack_create(paths.items[0], output, &search, &sink, &err))
		return cli_fail(&err);
	return cli_done();
}
