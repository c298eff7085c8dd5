/* Every format that unfold reads. */
#include "import/stacks/unfold.h"
#include "tests/support/fuzz.h"

static void produce(struct input *in, struct sink *sink)
{
	struct source source = SOURCE_INIT;
	struct error err;

	unfold_input(in, &source, sink, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
