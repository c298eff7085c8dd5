#include "perfdata/reading.h"
#include "tests/support/fuzz.h"
#include "tests/support/transcript.h"

/* The reading takes over its input, so it gets one of its own. No path in it leads to a file. */
static void produce(struct input *in, struct sink *sink)
{
	AUTO(reading) *reading = reading_new(
		&(struct reading_options){ .search.symfs = "/nonexistent", .sink = sink });
	struct error err;

	reading_add_input(reading, transcript_input(input_peek(in, SIZE_MAX)), "-", &err);
	reading_settle(reading, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
