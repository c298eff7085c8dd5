/* energy - joules for each stack, or for each source. */
#include "join/energy/energy.h"
#include "stream/reader.h"
#include "stream/sink.h"
#include "stream/writer.h"

static int print_totals(struct cli_operands files)
{
	AUTO(catalog) *cat = catalog_new();
	struct sink discard = null_sink(cat);
	AUTO(energy) *energy = energy_new(&discard, ENERGY_TOTALS);
	struct error err;
	AUTO(output) *out = output_open(NULL, &err);

	if (!out || !reader_read_files(files, energy_sink(energy), READER_SHOW_LOST, &err) ||
	    !energy_finish(energy, &err))
		return cli_fail(&err);
	energy_print_totals(energy, out);
	return output_finish(out, &err) ? cli_done() : cli_fail(&err);
}

static int write_samples(struct cli_operands files, enum energy_output output)
{
	AUTO(writer) *writer = writer_to_stdout(WRITER_COMPACT);
	AUTO(energy) *energy = energy_new(writer_sink(writer), output);
	struct error err;

	if (!reader_read_files(files, energy_sink(energy), 0, &err) ||
	    !energy_finish(energy, &err) || !writer_finish(writer, &err))
		return cli_fail(&err);
	return cli_done();
}

int main(int argc, char **argv)
{
	bool total = false, keep = false;
	const struct cli_option options[] = {
		CLI_FLAG("total", 0, &total, "print SOURCE<TAB>JOULES lines instead"),
		CLI_FLAG("keep", 'k', &keep, "keep the input's samples beside the energy samples"),
		{ 0 },
	};
	const struct cli cli = {
		.name = "energy",
		.example = "perfpipe energy profile.pp power.pp | perfpipe top",
		.summary = "Shares measured energy among the kernels and CPU samples that used it.",
		.operands = "[FILE...]",
		.options = options,
	};
	struct cli_operands files = cli_parse(&cli, argc, argv);

	if (total && keep)
		cli_usage("give --total or --keep, not both");
	return total ? print_totals(files)
		     : write_samples(files, keep ? ENERGY_KEEP : ENERGY_SAMPLES);
}
