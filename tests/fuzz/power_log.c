/* A power log, through its import and then through energy. */
#include "import/power/log.h"
#include "join/energy/energy.h"
#include "tests/support/fuzz.h"

static void produce(struct input *in, struct sink *sink)
{
	const struct log_options options = { .interval_ns = 100000000 };
	AUTO(energy) *energy = energy_new(sink, ENERGY_SAMPLES);
	struct error err;

	if (log_import(in, &options, energy_sink(energy), &err))
		energy_finish(energy, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
