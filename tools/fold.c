#include "view/fold/fold.h"
#include "stream/reader.h"

static struct fold_options options;
static bool marks_all, wants_context, is_verbose;
static uint64_t threads;

static const struct cli_option table[] = {
	CLI_FLAG("raw", 0, &options.names.style.raw, "do not tidy the names"),
	CLI_FLAG("compat", 0, &options.names.compat, "write stackcollapse-perf.pl's bytes"),
	CLI_FLAG("count", 0, &options.by_count, "weigh by the number of samples"),
	CLI_WORDS("event", 'e', "NAME", &options.events, "fold this event, or \"all\"; may repeat"),
	CLI_WORDS("event-filter", 0, "NAME", &options.events, "the same as --event"),
	CLI_FLAG("pid", 0, &options.names.style.pid, "add the pid to the thread's name"),
	CLI_FLAG("tid", 0, &options.names.style.tid, "add the pid and the tid"),
	CLI_FLAG("kernel", 0, &options.names.style.mark_kernel, "mark kernel frames with _[k]"),
	CLI_FLAG("jit", 0, &options.names.style.mark_jit, "mark JIT frames with _[j]"),
	CLI_FLAG("all", 0, &marks_all, "--kernel and --jit"),
	CLI_FLAG("addrs", 0, &options.names.style.addresses, "show an unknown symbol's address"),
	CLI_FLAG("srcline", 0, &options.names.style.lines, "add each frame's file and line"),
	CLI_FLAG("context", 0, &wants_context, "with --inline: the same as --srcline"),
	CLI_FLAG("inline", 0, &options.names.finds_inlined, "add inlined frames from the binaries"),
	CLI_FLAG("mark-inline", 0, &options.names.style.mark_inline,
		 "mark inlined frames with _[i]"),
	CLI_FLAG("no-inline", 0, &options.names.hide_inlined, "leave inlined frames out"),
	CLI_WORDS("skip-after", 0, "FUNCTION", &options.names.skip_after,
		  "leave out this function's callers; may repeat"),
	CLI_FLAG("quiet", 'q', &options.is_quiet, "do not list the events that are left out"),
	CLI_FLAG("verbose", 'v', &is_verbose, "ignored, as inferno takes it"),
	CLI_NUMBER("nthreads", 'n', "N", &threads, "ignored, as inferno takes it"),
	{ 0 },
};

int main(int argc, char **argv)
{
	const struct cli cli = {
		.name = "fold",
		.example = "perf script | perfpipe parse | perfpipe fold > profile.folded",
		.summary = "Add up a stream's samples as folded stacks.",
		.operands = "[FILE...]",
		.options = table,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	struct error err;

	if (options.names.compat && options.names.style.raw)
		cli_usage("--raw and --compat exclude each other");
	options.names.style.lines |= wants_context && options.names.finds_inlined;
	options.names.style.mark_kernel |= marks_all;
	options.names.style.mark_jit |= marks_all;

	AUTO(fold) *fold = fold_new(&options);
	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");

	if (!reader_read_files(files, fold_sink(fold), READER_SHOW_LOST, &err) ||
	    !fold_write(fold, out, &err))
		return cli_fail(&err);
	return cli_done();
}
