#include "import/perftext/parser.h"
#include "tests/support/fuzz.h"
#include "view/fold/fold.h"

static void produce(struct input *in, struct sink *sink)
{
	struct error err;

	parser_read_all(in, sink, &err);
}

/* The names reach fold's tidying too, and whatever they are, each line must end in a weight. */
static void fold_text(struct slice text, bool compat)
{
	const struct fold_options options = {
		.names = { .style = { .lines = true, .tid = true }, .compat = compat },
		.by_count = true,
	};
	AUTO(input) *in = input_from_memory(text, "fuzz");
	AUTO(fold) *fold = fold_new(&options);
	AUTO(output) *out = output_from_fd(-1, "memory");
	struct slice rest, line;
	struct error err;

	produce(in, fold_sink(fold));
	if (!fold_write(fold, out, &err))
		abort();
	for (rest = buf_slice(&out->buf); slice_split(&rest, '\n', &line) && rest.ptr;)
		if (!slice_find(line, ' ') || !slice_find(SLICE("0123456789"), slice_end(line)[-1]))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	fold_text((struct slice){ (const char *)data, size }, size % 2);
	return 0;
}
