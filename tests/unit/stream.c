/* Seeded properties of the stream: any bytes round-trip, and a cut gives a prefix. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "stream/origin.h"
#include "stream/reader.h"
#include "stream/writer.h"
#include "tests/support/random.h"

/* The samples that a reader gave. With the writer's catalog, equal ids mean equal bytes. */
struct collected {
	struct sink sink;
	VEC(struct record) samples;
	size_t losses;
};

static void collect(struct sink *sink, const struct record *rec)
{
	struct collected *collected = CONTAINER_OF(sink, struct collected, sink);

	if (rec->kind == RECORD_SAMPLE)
		vec_push(&collected->samples, *rec);
	collected->losses += rec->kind == RECORD_LOST;
}

static void collected_fini(struct collected *collected)
{
	vec_fini(&collected->samples);
}

/* Mostly the bytes and words that the format gives a meaning to. */
static struct slice random_text(struct catalog *cat)
{
	static const char *const pieces[] = { "-", "\\", "\t", "\n", "\r",  ";",    ",",	"(",
					      ")", "=",	 " ",  "7",  "x41", "#end", "[unknown]" };
	SCOPED(buf) text = { 0 };

	for (uint64_t count = random_below(4); count; count--) {
		if (random_below(3))
			buf_add(&text, slice_of(pieces[random_below(ARRAY_LEN(pieces))]));
		else
			buf_add_byte(&text, random_bits());
	}
	return catalog_name(cat, catalog_add_name(cat, buf_slice(&text)));
}

static int64_t random_number(void)
{
	int64_t magnitude = random_magnitude() >> 1;

	return !random_below(4) ? UNKNOWN : random_below(4) ? magnitude : -magnitude;
}

static stack_id random_stack(struct catalog *cat)
{
	frame_id frames[4];
	size_t depth = random_below(ARRAY_LEN(frames) + 1);

	for (size_t i = 0; i < depth; i++) {
		struct frame frame = {
			.address = random_magnitude(),
			.offset = random_below(3),
			.symbol = catalog_add_name(cat, random_text(cat)),
			.dso = catalog_add_dso(cat, random_text(cat), random_text(cat)),
			.file = catalog_add_name(cat, random_text(cat)),
			.line = random_magnitude(),
			.flags = random_below(FRAME_ERROR << 1),
		};

		frames[i] = random_below(8) ? catalog_add_frame(cat, &frame) : 0;
	}
	return catalog_add_stack(cat, frames, depth);
}

static struct record random_sample(struct catalog *cat)
{
	struct record rec = { .kind = RECORD_SAMPLE, .sample = SAMPLE_INIT };

	rec.origin = random_below(4) ? 0 : origin_set(cat, 0, "host", random_text(cat));
	rec.sample.time_ns = random_number();
	rec.sample.pid = random_number();
	rec.sample.event = catalog_add_event(cat, random_text(cat), random_text(cat));
	rec.sample.weight = random_magnitude();
	rec.sample.stack = random_stack(cat);
	rec.sample.comm = catalog_add_name(cat, random_text(cat));
	rec.sample.bytes = random_number();
	return rec;
}

static struct output *write_random(struct collected *written, size_t count, enum writer_form form)
{
	struct output *out = output_from_fd(-1, "test");
	AUTO(writer) *writer = writer_new(written->sink.cat, out, form);
	struct error err;

	for (size_t i = 0; i < count; i++) {
		struct record rec = random_sample(written->sink.cat);

		sink_put(&written->sink, &rec);
		sink_put(writer_sink(writer), &rec);
	}
	assert_true(writer_finish(writer, &err));
	return out;
}

static void assert_same_sample(const struct record *got, const struct record *put)
{
	assert_int_equal(got->origin, put->origin);
	assert_int_equal(got->sample.time_ns, put->sample.time_ns);
	assert_int_equal(got->sample.pid, put->sample.pid);
	assert_int_equal(got->sample.event, put->sample.event);
	assert_int_equal(got->sample.weight, put->sample.weight);
	assert_int_equal(got->sample.stack, put->sample.stack);
	assert_int_equal(got->sample.comm, put->sample.comm);
	assert_int_equal(got->sample.bytes, put->sample.bytes);
}

/* Checks that @bytes give a prefix of what was written, and returns how long that is. */
static size_t read_prefix(const struct collected *written, struct slice bytes, size_t *losses)
{
	SCOPED(collected) got = { .sink = { .cat = written->sink.cat, .put = collect } };
	AUTO(input) *in = input_from_memory(bytes, "test");
	struct error err;

	assert_true(reader_read(in, &got.sink, 0, &err));
	assert_true(got.samples.len <= written->samples.len);
	for (size_t i = 0; i < MIN(got.samples.len, written->samples.len); i++)
		assert_same_sample(&got.samples.items[i], &written->samples.items[i]);
	*losses = got.losses;
	return got.samples.len;
}

static void any_bytes_round_trip(void **state)
{
	for (int form = WRITER_COMPACT; form <= WRITER_EXPANDED; form++) {
		AUTO(catalog) *cat = catalog_new();
		SCOPED(collected) written = { .sink = { .cat = cat, .put = collect } };
		AUTO(output) *out = write_random(&written, 20000, form);
		size_t losses;

		assert_int_equal(read_prefix(&written, buf_slice(&out->buf), &losses), 20000);
		assert_int_equal(losses, 0);
	}
}

/* A cut after a segment's "#end" and before the next has begun leaves a whole stream. */
static bool is_between_segments(struct slice all, size_t cut)
{
	size_t start = cut;

	while (start && !slice_starts_with(slice_skip(all, start), SLICE("\n#end\t")))
		start--;
	return start && cut >= start + strlen("\n#end") &&
	       !slice_search((struct slice){ all.ptr + start, cut - start }, SLICE("#perfpipe "));
}

static void a_cut_at_any_byte_gives_a_prefix_and_a_loss(void **state)
{
	for (int form = WRITER_COMPACT; form <= WRITER_EXPANDED; form++) {
		AUTO(catalog) *cat = catalog_new();
		SCOPED(collected) written = { .sink = { .cat = cat, .put = collect } };
		AUTO(output) *out = write_random(&written, 12, form);
		struct slice all = buf_slice(&out->buf);
		size_t kept = 0, losses;

		for (size_t cut = 0; cut <= all.len; cut++) {
			size_t now = read_prefix(&written, slice_head(all, cut), &losses);

			assert_true(now >= kept);
			assert_true(losses || is_between_segments(all, cut));
			kept = now;
		}
		assert_int_equal(kept, 12);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_bytes_round_trip),
		cmocka_unit_test(a_cut_at_any_byte_gives_a_prefix_and_a_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
