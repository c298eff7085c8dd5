/* The in-process sampler's files, through sampler-join. */
#include "import/sampler/samples.h"
#include "tests/support/fuzz.h"

static void produce(struct input *in, struct sink *sink)
{
	/* Nothing can be under this, so no binary that the fuzzer makes up is ever opened. */
	const struct binary_search search = { .symfs = "/dev/null", .is_foreign = true };
	AUTO(binaries) *binaries = binaries_new(&search);
	struct sampled_intervals intervals = { 0 };

	sampler_read_input(in, &(struct sampler_options){ 0 }, binaries, sink, &intervals);
	vec_fini(&intervals.list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
