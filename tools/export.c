/* export - a profile in another tool's format. */
#include "export/export.h"
#include "export/trace.h"
#include "view/load.h"

enum format { TO_PPROF, TO_TRACE, TO_SPEEDSCOPE, TO_GPROFILER, TO_NOTHING };

static const struct {
	unsigned keep;
	bool (*write)(const struct profile *profile, struct output *out, struct error *err);
} formats[] = {
	[TO_PPROF] = { PPROF_KEEP, export_pprof },
	[TO_SPEEDSCOPE] = { SPEEDSCOPE_KEEP, export_speedscope },
	[TO_GPROFILER] = { GPROFILER_KEEP, export_gprofiler },
};

static struct cli_words events;

static bool convert(enum format format, struct cli_operands files, struct output *out,
		    struct error *err)
{
	AUTO(catalog) *cat = catalog_new();
	AUTO(profile) *profile = profile_new(cat, formats[format].keep);

	if (format != TO_TRACE)
		return profile_load(profile, files, &events, err) &&
		       formats[format].write(profile, out, err);

	AUTO(timeline) *timeline = timeline_new(profile);

	if (!trace_load(timeline, files, &events, err))
		return false;
	trace_write(timeline, out);
	return output_finish(out, err);
}

int main(int argc, char **argv)
{
	enum format format = TO_NOTHING;
	const char *path = NULL;
	const struct cli_option options[] = {
		CLI_CHOICE("to", 't', "pprof|trace|speedscope|gprofiler", &format, "the format"),
		CLI_TEXT("output", 'o', "FILE", &path,
			 "write FILE, which appears only once it is whole"),
		CLI_WORDS("event", 'e', "NAME", &events,
			  "only this event; wall is running and waiting (default all)"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "export",
		.example = "perfpipe export --to pprof out/profile.pp > profile.pb.gz",
		.summary = "Writes a stream or folded stacks for pprof, Perfetto, speedscope or "
			   "gProfiler.",
		.operands = "[FILE...]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);
	struct error err;

	if (format == TO_NOTHING)
		cli_usage("choose a format with --to pprof, trace, speedscope or gprofiler");

	AUTO(output) *out = output_open(path, &err);

	if (out && format == TO_PPROF && isatty(out->fd))
		cli_usage("pprof's format is binary; send it to a file");
	return out && convert(format, files, out, &err) ? cli_done() : cli_fail(&err);
}
