#include "tests/support/fuzz.h"

#include "stream/reader.h"
#include "stream/writer.h"

static void read_stream(struct input *in, struct sink *sink)
{
	struct error err;

	if (!reader_read(in, sink, 0, &err))
		abort();
}

static struct output *transcribe(struct slice bytes, void (*produce)(struct input *, struct sink *),
				 enum writer_form form)
{
	AUTO(input) *in = input_from_memory(bytes, "input");
	AUTO(catalog) *cat = catalog_new();
	struct output *out = output_from_fd(-1, "output");
	AUTO(writer) *writer = writer_new(cat, out, form);
	struct error err;

	produce(in, writer_sink(writer));
	if (!writer_finish(writer, &err))
		abort();
	return out;
}

void fuzz_producer(const uint8_t *data, size_t size,
		   void (*produce)(struct input *in, struct sink *sink))
{
	struct slice bytes = { (const char *)data, size };
	AUTO(output) *compact = transcribe(bytes, produce, WRITER_COMPACT);
	AUTO(output) *expanded = transcribe(buf_slice(&compact->buf), read_stream, WRITER_EXPANDED);

	/* Spelling out a deep stack can make a line that is over the limit. */
	if (expanded->buf.len > INPUT_MAX_LINE)
		return;

	AUTO(output) *again = transcribe(buf_slice(&expanded->buf), read_stream, WRITER_COMPACT);

	if (!slice_equal(buf_slice(&compact->buf), buf_slice(&again->buf)))
		abort();
}

void fuzz_keep_scratch_in_memory(void)
{
	if (!access("/dev/shm", W_OK))
		setenv("TMPDIR", "/dev/shm", true);
}
