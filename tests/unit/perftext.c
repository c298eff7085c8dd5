/* perf's text, cut or interrupted at every byte: no stack may come out that did not go in. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "import/perftext/parser.h"
#include "view/label.h"

#include <cmocka.h>

static const char *const cases[] = {
	"comm-digits", "comm-spaces",  "cxx-templates", "dso-path-spaces", "inlined-frames",
	"multi-event", "no-callchain", "srcline",	"fields-minimal",  "tracepoint-callchain",
};

/* Each sample as a line: "COMM;ROOT;...;LEAF". */
struct result {
	struct sink sink;
	struct buf lines;
	size_t samples, losses;
};

static void result_fini(struct result *result)
{
	catalog_free(result->sink.cat);
	buf_fini(&result->lines);
}

static void put(struct sink *sink, const struct record *rec)
{
	struct result *result = CONTAINER_OF(sink, struct result, sink);
	const struct label_style raw = { .raw = true };

	result->losses += rec->kind == RECORD_LOST;
	if (rec->kind != RECORD_SAMPLE)
		return;

	struct stack stack = catalog_stack(sink->cat, rec->sample.stack);

	label_thread(sink->cat, &rec->sample, &raw, &result->lines);
	for (size_t i = 0; i < stack.depth; i++) {
		buf_add_byte(&result->lines, ';');
		label_frame(sink->cat, catalog_frame(sink->cat, stack.frames[i]), &raw,
			    &result->lines);
	}
	buf_add_byte(&result->lines, '\n');
	result->samples++;
}

static void parse(struct slice text, struct result *result)
{
	AUTO(input) *in = input_from_memory(text, "text");
	AUTO_CLOSE int saved = dup(STDERR_FILENO);
	AUTO_CLOSE int null = open("/dev/null", O_WRONLY);
	struct error err;

	*result = (struct result){ .sink = { .cat = catalog_new(), .put = put } };
	buf_add_byte(&result->lines, '\n');
	dup2(null, STDERR_FILENO);

	bool good = parser_read_all(in, &result->sink, &err);

	dup2(saved, STDERR_FILENO);
	if (!good)
		fail_msg("%s: %.*s", err.message, SLICE_ARGS(text));
}

static bool has_only_stacks_of(const struct result *got, const struct result *whole)
{
	struct slice rest = buf_slice(&got->lines), line;

	while (slice_split(&rest, '\n', &line)) {
		/* With the newlines around it. */
		if (line.len && !slice_search(buf_slice(&whole->lines),
					      (struct slice){ line.ptr - 1, line.len + 2 }))
			return false;
	}
	return true;
}

/* Parses some text made of a case that is split in two, and judges what it @got. */
typedef bool check_fn(struct slice before, struct slice after, const struct result *whole,
		      struct result *got);

static void parse_joined(struct slice a, struct slice b, struct slice c, struct result *result)
{
	SCOPED(buf) text = { 0 };

	buf_add(&text, a);
	buf_add(&text, b);
	buf_add(&text, c);
	parse(buf_slice(&text), result);
}

static void at_every_byte(check_fn *check)
{
	size_t failures = 0;

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *path = xasprintf("tests/data/perf-script/%s.txt", cases[i]);
		SCOPED(buf) bytes = { 0 };
		SCOPED(result) whole = { 0 };

		assert_true(file_read(path, &bytes));

		struct slice text = buf_slice(&bytes);

		parse(text, &whole);
		for (size_t at = 0; at <= text.len; at++) {
			SCOPED(result) got = { 0 };

			if (!check(slice_head(text, at), slice_skip(text, at), &whole, &got) &&
			    failures++ < 1000)
				print_error("%s, byte %zu:%s", path, at, buf_string(&got.lines));
		}
	}
	assert_int_equal(failures, 0);
}

static bool is_at_line_start(struct slice before)
{
	return !before.len || slice_ends_with(before, SLICE("\n"));
}

/* A thread may have any name, so nothing shows that one was broken or has grown. */
static bool is_in_a_name(struct slice before)
{
	const char *newline = slice_find_last(before, '\n');
	struct slice line = newline ? slice_between(newline + 1, slice_end(before)) : before;

	return line.len && line.ptr[0] != '\t' && line.len <= strlen("kiln writer  4102 ");
}

static bool is_same_with_newline(struct slice text, const struct result *got)
{
	SCOPED(result) ended = { 0 };

	parse_joined(text, SLICE("\n"), SLICE(""), &ended);
	return slice_equal(buf_slice(&got->lines), buf_slice(&ended.lines));
}

/* A cut between two lines cannot be seen, so there the last stack may lack its root. */
static bool check_cut(struct slice before, struct slice after, const struct result *whole,
		      struct result *got)
{
	parse(before, got);
	if (is_at_line_start(before))
		return !got->losses;
	/* Nor can one that takes only the newline after a frame's path. */
	if (slice_ends_with(before, SLICE(")")) && slice_starts_with(after, SLICE("\n")) &&
	    !got->losses)
		return is_same_with_newline(before, got);
	return got->losses && slice_starts_with(buf_slice(&whole->lines), buf_slice(&got->lines));
}

static bool check_death(struct slice before, struct slice after, const struct result *whole,
			struct result *got)
{
	static const char *const messages[] = {
		"Segmentation fault\n",
		"Bus error (core dumped)\n",
		"run.sh: line 3:  4102 Killed                  perf script\n",
	};

	for (size_t i = 0; i < ARRAY_LEN(messages); i++) {
		result_fini(got);
		parse_joined(before, slice_of(messages[i]), SLICE(""), got);
		if (!got->losses ||
		    !slice_starts_with(buf_slice(&whole->lines), buf_slice(&got->lines)))
			return false;
	}
	return true;
}

static bool check_known_warning(struct slice before, struct slice after, const struct result *whole,
				struct result *got)
{
	parse_joined(before,
		     SLICE("Failed to open /tmp/perf-1.map, continuing without symbols\n"
			   "Warning:\nProcessed 468 events and lost 45 chunks!\n\n"
			   "Check IO/CPU overload!\n\n"),
		     after, got);
	return !got->losses && slice_equal(buf_slice(&got->lines), buf_slice(&whole->lines));
}

static bool check_message(struct slice message, struct slice before, struct slice after,
			  const struct result *whole, struct result *got)
{
	/* Where no path ends a frame, a symbol may have the message's words. */
	if (!slice_find(before, '(') || is_in_a_name(before))
		return true;
	parse_joined(before, message, after, got);
	return has_only_stacks_of(got, whole) && got->samples + 1 >= whole->samples &&
	       (got->losses || got->samples == whole->samples);
}

static bool check_unknown_warning(struct slice before, struct slice after,
				  const struct result *whole, struct result *got)
{
	return check_message(SLICE("a later perf has something new to say\n"), before, after, whole,
			     got);
}

static bool check_titled_warning(struct slice before, struct slice after,
				 const struct result *whole, struct result *got)
{
	return check_message(SLICE("Warning:\na later perf has something new to say\n\n"), before,
			     after, whole, got);
}

static bool check_second_run(struct slice before, struct slice after, const struct result *whole,
			     struct result *got)
{
	if (is_at_line_start(before) || is_in_a_name(before))
		return true;
	parse_joined(before, before, after, got);
	return has_only_stacks_of(got, whole) && got->losses && got->samples + 1 >= whole->samples;
}

static void a_cut_gives_the_samples_before_it(void **state)
{
	at_every_byte(check_cut);
}

static void a_shells_word_of_perfs_death_is_a_cut(void **state)
{
	at_every_byte(check_death);
}

static void a_known_warning_costs_nothing(void **state)
{
	at_every_byte(check_known_warning);
}

static void an_unknown_warning_costs_one_sample_at_most(void **state)
{
	at_every_byte(check_unknown_warning);
	at_every_byte(check_titled_warning);
}

static void a_run_joined_to_a_cut_one_makes_no_false_stack(void **state)
{
	at_every_byte(check_second_run);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_gives_the_samples_before_it),
		cmocka_unit_test(a_shells_word_of_perfs_death_is_a_cut),
		cmocka_unit_test(a_known_warning_costs_nothing),
		cmocka_unit_test(an_unknown_warning_costs_one_sample_at_most),
		cmocka_unit_test(a_run_joined_to_a_cut_one_makes_no_false_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
