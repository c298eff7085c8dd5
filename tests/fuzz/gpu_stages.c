/* A stream, through correlate and then energy, whose sums must survive any times and weights. */
#include "join/energy/energy.h"
#include "join/gpu/correlate.h"
#include "stream/reader.h"
#include "tests/support/fuzz.h"

static void produce(struct input *in, struct sink *sink)
{
	AUTO(energy) *energy = energy_new(sink, ENERGY_KEEP);
	AUTO(correlate) *correlate = correlate_new(energy_sink(energy), CORRELATE_WITH_IDLE);
	struct error err;

	if (reader_read(in, correlate_sink(correlate), 0, &err) &&
	    correlate_finish(correlate, &err))
		energy_finish(energy, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
