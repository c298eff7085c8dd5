#include "import/perfdata/perf_reader.h"
#include "tests/support/fuzz.h"
#include "tests/support/transcript.h"

/* The reader takes over its input, so it gets one of its own. It looks at no other file. */
static void produce(struct input *in, struct sink *sink)
{
	const struct binary_search no_binaries = { .symfs = "/nonexistent", .is_foreign = true };
	AUTO(perf_reader) *reader = perf_reader_new(
		&(struct perf_reader_options){ .search = no_binaries, .sink = sink });
	struct error err;

	perf_reader_add_input(reader, transcript_input(input_peek(in, SIZE_MAX)), "-", &err);
	perf_reader_settle(reader, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
