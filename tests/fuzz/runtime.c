/* Every format that unfold reads, and the two numbers a line that diff reads. */
#include "import/stacks/folded.h"
#include "import/stacks/unfold.h"
#include "tests/support/fuzz.h"

static void produce(struct input *in, struct sink *sink)
{
	struct source source = SOURCE_INIT;
	struct error err;

	/* The length chooses the unit, so that each is tried. */
	source.unit = input_peek(in, SIZE_MAX).len % (FOLDED_UNIT_BYTES + 1);
	if (!folded_read_pair(in, sink, sink, &err))
		unfold_input(in, &source, sink, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
