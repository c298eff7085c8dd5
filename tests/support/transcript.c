#include "tests/support/transcript.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/file.h"
#include "import/perfdata/perf_reader.h"

void transcript_fini(struct transcript *transcript)
{
	buf_fini(&transcript->samples);
	buf_fini(&transcript->losses);
}

static void add_stack(struct buf *to, const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(cat, stack.frames[i]);

		buf_add_byte(to, i ? ';' : ' ');
		if (frame->symbol)
			buf_add(to, catalog_name(cat, frame->symbol));
		else
			buf_printf(to, "%s@%" PRIx64,
				   catalog_name(cat, catalog_dso(cat, frame->dso)->path).ptr,
				   frame->address);
	}
	buf_add_byte(to, '\n');
}

static void put(struct sink *sink, const struct record *rec)
{
	struct transcript *transcript = CONTAINER_OF(sink, struct transcript, sink);
	const struct catalog *cat = sink->cat;

	transcript->largest_catalog = MAX(transcript->largest_catalog, catalog_size(cat));
	if (rec->kind == RECORD_SAMPLE) {
		buf_printf(&transcript->samples, "%" PRId64 " %s %s %" PRIu64, rec->sample.time_ns,
			   catalog_name(cat, rec->sample.comm).ptr,
			   catalog_event_name(cat, rec->sample.event).ptr, rec->sample.weight);
		add_stack(&transcript->samples, cat, rec->sample.stack);
	} else if (rec->kind == RECORD_LAUNCH) {
		buf_printf(&transcript->samples, "%" PRId64 " %s launch %" PRId64,
			   rec->launch.time_ns, catalog_name(cat, rec->launch.comm).ptr,
			   rec->launch.correlation);
		add_stack(&transcript->samples, cat, rec->launch.stack);
	} else if (rec->kind == RECORD_LOST) {
		lost_describe(cat, &rec->lost, &transcript->losses);
		buf_add_byte(&transcript->losses, '\n');
	}
}

struct input *transcript_input(struct slice bytes)
{
	int fd = memfd_create("forged", MFD_CLOEXEC);

	if (!file_write_all(fd, bytes) || lseek(fd, 0, SEEK_SET))
		abort();
	return input_from_fd(fd, "forged");
}

const char *transcript_read(struct transcript *transcript, struct slice bytes)
{
	AUTO(catalog) *cat = catalog_new();
	AUTO(perf_reader) *reader = perf_reader_new(&(struct perf_reader_options){
		.search.symfs = "/nonexistent", .sink = &transcript->sink });
	struct error err;

	transcript->samples.len = transcript->losses.len = 0;
	transcript->sink = (struct sink){ .cat = cat, .put = put };
	if (!perf_reader_add_input(reader, transcript_input(bytes), "-", &err))
		buf_printf(&transcript->losses, "refused: %s\n", err.message);
	return buf_string(&transcript->samples);
}
