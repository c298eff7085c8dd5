#include "import/perfdata/reading.h"
#include "tests/support/fuzz.h"
#include "tests/support/transcript.h"

/* The reading takes over its input, so it gets one of its own. It looks at no other file. */
static void produce(struct input *in, struct sink *sink)
{
	const struct binary_search no_binaries = { .symfs = "/nonexistent", .is_foreign = true };
	AUTO(reading) *reading =
		reading_new(&(struct reading_options){ .search = no_binaries, .sink = sink });
	struct error err;

	reading_add_input(reading, transcript_input(input_peek(in, SIZE_MAX)), "-", &err);
	reading_settle(reading, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
