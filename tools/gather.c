/* gather - all the sources of a recording as one stream. */
#include "recording/gather.h"

#include "base/cli.h"
#include "import/perfdata/search_options.h"
#include "recording/recording.h"
#include "stream/writer.h"

static struct gather_options gather;
static const char *only, *lost;
static struct cli_words globs;
static bool lists;

static const struct cli_option options[] = {
	CLI_TEXT("from", 0, "TIME", &gather.from, "from this time; +1.5 is relative"),
	CLI_TEXT("to", 0, "TIME", &gather.to, "before this time"),
	CLI_CHOICE("reader", 0, GATHER_READERS, &gather.reader,
		   "what to try first on perf.data (auto is read)"),
	CLI_FLAG("no-inline", 0, &gather.no_inline, "leave out inlined functions"),
	CLI_FLAG("keep-idle", 0, &gather.keeps_idle, "keep the samples of the idle loop"),
	CLI_FLAG("interpreter-frames", 0, &gather.shows_interpreter,
		 "show CPython's own C frames between the Python ones"),
	CLI_FLAG("dispatcher-frames", 0, &gather.shows_dispatcher,
		 "show the frames of PyTorch's dispatcher too"),
	SEARCH_OPTIONS(&gather.search),
	CLI_FLAG("saved", 0, &gather.uses_saved, "use the recording's profile.pp if it is current"),
	CLI_FLAG("detail", 0, &gather.only_detail, "leave out totals, unsampled time and energy"),
	CLI_TEXT("cut", 0, "TIME", &gather.cut, "with --detail: where it is about to be cut"),
	CLI_TEXT("only", 0, "STEM", &only, "only read the files STEM*.data, such as perf"),
	CLI_TEXT("lost", 0, "REASON", &lost, "do not read the recording: say that it was lost"),
	CLI_FLAG("list", 0, &lists, "list the recordings below a directory, each ended by NUL"),
	CLI_WORDS("name", 0, "GLOB", &globs, "with --list: take files with such a name"),
	{ 0 },
};

static void list_tree(const char *tree, struct output *out)
{
	SCOPED(listing) paths = { 0 };

	recording_list_tree(&paths, tree, globs.items, globs.len);
	vec_for_each(&paths, path) {
		output_add(out, slice_of(*path));
		output_add_byte(out, '\0');
	}
}

static void write_loss(const char *path, struct output *out)
{
	AUTO(catalog) *cat = catalog_new();
	AUTO(writer) *writer = writer_new(cat, out, WRITER_COMPACT);

	sink_lose(writer_sink(writer), UNKNOWN, "samples", "%s %s", path, lost);
	writer_restart(writer);
}

int main(int argc, char **argv)
{
	const struct cli cli = {
		.name = "gather",
		.example = "perfpipe gather out | perfpipe top",
		.summary = "Join all the sources of a recording directory, a pack or a perf.data "
			   "into one stream.",
		.operands = "RECORDING",
		.options = options,
	};
	struct cli_operands paths = cli_parse(&cli, argc, argv);

	if (paths.len != 1)
		cli_usage("name one recording");

	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");
	const char *path = paths.items[0];
	bool could_read = true;
	struct error err;

	if (lists)
		list_tree(path, out);
	else if (lost)
		write_loss(path, out);
	else if (only)
		could_read = gather_perf_files(&gather, path, only, out);
	else if (!search_options_check(&gather.search, &err) ||
		 !gather_path(&gather, path, out, &err))
		return cli_fail(&err);
	if (!output_finish(out, &err))
		return cli_fail(&err);
	return could_read ? cli_done() : EXIT_FAILURE;
}
