#include "stream/reader.h"
#include "tests/support/fuzz.h"

static void produce(struct input *in, struct sink *sink)
{
	struct error err;

	reader_read(in, sink, READER_SHOW_LOST, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
