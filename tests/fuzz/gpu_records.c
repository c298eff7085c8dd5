/* Raw GPU records, through cupti-dump. */
#include "import/gpu/dump.h"
#include "tests/support/fuzz.h"

static void produce(struct input *in, struct sink *sink)
{
	/* Nothing can be under this, so no path that the fuzzer makes up is ever opened. */
	const struct binary_search search = { .symfs = "/dev/null", .is_foreign = true };
	AUTO(binaries) *binaries = binaries_new(&search);
	struct error err;

	dump_input(in, &(struct dump_options){ 0 }, binaries, sink, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
