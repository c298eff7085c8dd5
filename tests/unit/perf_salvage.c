/* A perf.data that is cut or damaged anywhere gives up every whole sample, and no false one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/support/forge.h"
#include "tests/support/random.h"
#include "tests/support/transcript.h"

#define SAMPLES 12

/* A recording, and where among its records each sample is. */
struct subject {
	struct forge forge;
	size_t starts[SAMPLES], ends[SAMPLES];
	char *lines[SAMPLES];
};

static void subject_init(struct subject *subject)
{
	struct forge *forge = &subject->forge;

	*forge = (struct forge){ .pid = 10, .tid = 10 };
	forge_event(forge, "cpu-clock");
	forge_event(forge, "dummy");
	forge_comm(forge, "app", 0);
	forge_mmap(forge, 0x1000, 0x1000, 0, "/app");
	for (int i = 0; i < SAMPLES; i++) {
		forge->time++;
		subject->starts[i] = forge->records.len;
		forge_sample(forge, WORDS(PERF_CONTEXT_USER, 0x1100 + i, 0x1200));
		subject->ends[i] = forge->records.len;
		subject->lines[i] =
			xasprintf("%d app cpu-clock 1 /app@200;/app@%x\n", i + 1, 0x100 + i);
		if (i % 4 == 3)
			forge_round(forge);
	}
}

static void subject_fini(struct subject *subject)
{
	forge_fini(&subject->forge);
	for (int i = 0; i < SAMPLES; i++)
		free(subject->lines[i]);
}

/* The samples that have no byte from @start up to @end among the records. */
static const char *samples_outside(const struct subject *subject, size_t start, size_t end,
				   struct buf *to)
{
	to->len = 0;
	for (int i = 0; i < SAMPLES; i++)
		if (subject->ends[i] <= start || subject->starts[i] >= end)
			buf_add(to, slice_of(subject->lines[i]));
	return buf_string(to);
}

static void a_cut_at_any_byte_keeps_the_samples_before_it(void **state)
{
	SCOPED(subject) subject;
	SCOPED(transcript) got = { 0 };
	SCOPED(buf) wanted = { 0 };

	subject_init(&subject);
	for (enum forge_format format = FORGE_FILE; format <= FORGE_PIPE; format++) {
		size_t start;
		struct slice bytes = forge_finish(&subject.forge, format, &start);

		for (size_t cut = 0; cut < bytes.len; cut++) {
			assert_string_equal(transcript_read(&got, slice_head(bytes, cut)),
					    samples_outside(&subject, cut - MIN(cut, start),
							    SIZE_MAX, &wanted));
			/* A pipe that is cut between two records looks whole. */
			if (format != FORGE_PIPE || cut % 8)
				assert_memory_equal(buf_string(&got.losses), "lost ", 5);
		}
	}
}

static void compressed_records_of_both_kinds_are_read_however_they_are_cut(void **state)
{
	const uint32_t types[] = { TYPE_COMPRESSED, TYPE_COMPRESSED_ALIGNED };
	SCOPED(transcript) got = { 0 };
	SCOPED(buf) all = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(types); i++) {
		SCOPED(subject) subject;
		size_t most = 0;

		subject_init(&subject);
		samples_outside(&subject, 0, 0, &all);
		forge_compress(&subject.forge, types[i], 101);

		struct slice bytes = forge_finish(&subject.forge, FORGE_FILE, NULL);

		for (size_t cut = 0; cut <= bytes.len; cut++) {
			transcript_read(&got, slice_head(bytes, cut));
			assert_true(slice_starts_with(buf_slice(&all), buf_slice(&got.samples)));
			assert_true(got.samples.len >= most);
			assert_int_equal(got.losses.len > 0, cut < bytes.len);
			most = got.samples.len;
		}
		assert_int_equal(most, all.len);
	}
}

static void a_whole_file_whose_compressed_data_stops_early_says_so(void **state)
{
	SCOPED(subject) subject;
	SCOPED(transcript) got = { 0 };

	subject_init(&subject);
	subject.forge.records.len = subject.starts[6] + 16;
	forge_compress(&subject.forge, TYPE_COMPRESSED, 101);
	transcript_read(&got, forge_finish(&subject.forge, FORGE_FILE, NULL));
	assert_true(got.samples.len);
	assert_non_null(strstr(buf_string(&got.losses), "perf did not write the end"));
}

static void damage_to_a_compressed_record_keeps_what_came_before(void **state)
{
	SCOPED(subject) subject;
	SCOPED(transcript) got = { 0 };
	SCOPED(buf) all = { 0 };

	subject_init(&subject);
	samples_outside(&subject, 0, 0, &all);
	forge_compress(&subject.forge, TYPE_COMPRESSED, 101);
	memset(subject.forge.records.ptr + subject.forge.records.len / 2, 0xff, 64);
	transcript_read(&got, forge_finish(&subject.forge, FORGE_FILE, NULL));
	assert_in_range(got.samples.len, 1, all.len - 1);
	assert_true(slice_starts_with(buf_slice(&all), buf_slice(&got.samples)));
	assert_non_null(strstr(buf_string(&got.losses), "compressed records that are damaged"));
}

/* @fill is a byte, or -1 for random ones. */
static void check_overwritten(size_t start, size_t len, int fill)
{
	SCOPED(subject) subject;
	SCOPED(transcript) got = { 0 };
	SCOPED(buf) wanted = { 0 };

	subject_init(&subject);
	/* Random bytes from 1 to 254 never leave a field as it was, or make a canonical address. */
	for (size_t i = 0; i < len; i++)
		subject.forge.records.ptr[start + i] =
			(char)(fill < 0 ? 1 + (int)random_below(254) : fill);
	assert_string_equal(transcript_read(&got, forge_finish(&subject.forge, FORGE_FILE, NULL)),
			    samples_outside(&subject, start, start + len, &wanted));
	assert_non_null(strstr(buf_string(&got.losses), "forged is damaged in 1 place"));
}

static void an_overwritten_stretch_costs_only_the_samples_in_it(void **state)
{
	SCOPED(subject) subject;

	subject_init(&subject);
	for (size_t start = subject.starts[1]; start < subject.starts[6]; start += 8) {
		check_overwritten(start, 200, 0);
		check_overwritten(start, 200, 0xff);
		check_overwritten(start, 200, -1);
	}
}

static void bytes_put_in_or_taken_out_cost_only_the_samples_there(void **state)
{
	SCOPED(subject) subject;
	SCOPED(transcript) got = { 0 };
	SCOPED(buf) wanted = { 0 };
	SCOPED(buf) changed = { 0 };
	size_t data;

	subject_init(&subject);

	struct slice bytes = forge_finish(&subject.forge, FORGE_FILE, &data);

	for (size_t len = 1; len < 150; len++) {
		size_t between = subject.ends[4], inside = subject.starts[4] + 64;

		changed.len = 0;
		buf_add(&changed, slice_head(bytes, data + between));
		buf_printf(&changed, "%*s", (int)len, "");
		buf_add(&changed, slice_skip(bytes, data + between));
		assert_string_equal(transcript_read(&got, buf_slice(&changed)),
				    samples_outside(&subject, 0, 0, &wanted));
		assert_non_null(strstr(buf_string(&got.losses), "is damaged"));
		if (len > 16)
			continue;

		changed.len = data + inside;
		buf_add(&changed, slice_skip(bytes, data + inside + len));
		assert_string_equal(transcript_read(&got, buf_slice(&changed)),
				    samples_outside(&subject, inside, inside + len, &wanted));
		assert_non_null(strstr(buf_string(&got.losses), "is damaged"));
	}
}

static void a_damaged_period_does_not_outweigh_the_profile(void **state)
{
	SCOPED(forge) forge = { 0 };
	SCOPED(transcript) got = { 0 };

	forge_event(&forge, "e")->sample_type =
		PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		     WORDS(0x10, 1, UINT64_MAX << 32 | 250));
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, WORDS(0x10, 2, 250));
	assert_string_equal(transcript_read(&got, forge_finish(&forge, FORGE_FILE, NULL)),
			    "2 :-1 e 250 @10\n");
	assert_non_null(strstr(buf_string(&got.losses), "lost 32 bytes"));
}

static void a_wrong_size_hides_no_other_sample(void **state)
{
	SCOPED(subject) subject;
	SCOPED(transcript) got = { 0 };
	SCOPED(buf) wanted = { 0 };

	subject_init(&subject);

	size_t start = subject.starts[2], right = subject.ends[2] - start;
	char *field = subject.forge.records.ptr + start + offsetof(struct perf_event_header, size);

	for (uint16_t size = 0; size < 1200; size += 4) {
		if (size == right)
			continue;
		memcpy(field, &size, sizeof(size));
		assert_string_equal(
			transcript_read(&got, forge_finish(&subject.forge, FORGE_FILE, NULL)),
			samples_outside(&subject, start, start + 1, &wanted));
		assert_non_null(strstr(buf_string(&got.losses), "is damaged"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_at_any_byte_keeps_the_samples_before_it),
		cmocka_unit_test(compressed_records_of_both_kinds_are_read_however_they_are_cut),
		cmocka_unit_test(a_whole_file_whose_compressed_data_stops_early_says_so),
		cmocka_unit_test(damage_to_a_compressed_record_keeps_what_came_before),
		cmocka_unit_test(an_overwritten_stretch_costs_only_the_samples_in_it),
		cmocka_unit_test(bytes_put_in_or_taken_out_cost_only_the_samples_there),
		cmocka_unit_test(a_damaged_period_does_not_outweigh_the_profile),
		cmocka_unit_test(a_wrong_size_hides_no_other_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
