/* Every view of any stream, whose weights and times may be anything. All write text. */
#include "base/utf8.h"
#include "export/export.h"
#include "export/trace.h"
#include "stream/reader.h"
#include "tests/support/fuzz.h"
#include "view/diff.h"
#include "view/flame.h"
#include "view/top.h"

static void read_into(struct sink *sink, const uint8_t *data, size_t size)
{
	AUTO(input) *in = input_from_memory((struct slice){ (const char *)data, size }, "input");
	struct error err;

	reader_read(in, sink, 0, &err);
}

static void check_is_text(struct slice text)
{
	for (size_t len; text.len; text = slice_skip(text, len)) {
		uint32_t code;

		len = utf8_decode(text, &code);
		if (!len || (code < ' ' && code != '\n' && code != '\t'))
			abort();
	}
}

static void compare(const struct profile *before, const struct profile *after, struct output *out)
{
	SCOPED(comparison) comparison = { .before = before, .after = after };
	struct error err;

	if (!comparison_pair(&comparison, &err))
		return;
	diff_print(&comparison, &(struct diff_options){ 0 }, out);
	flame_write_svg(&(struct flame){ after, &comparison, "", true }, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(catalog) *cat = catalog_new();
	AUTO(profile) *half = profile_new(cat, KEEP_STACK);
	AUTO(profile) *profile = profile_new(cat, PPROF_KEEP);
	AUTO(timeline) *timeline = timeline_new(profile);
	AUTO(output) *out = output_from_fd(-1, "output");
	struct flame flame = { .profile = profile, .title = "" };
	struct error err;

	read_into(&half->sink, data, size / 2);
	read_into(&timeline->sink, data, size);
	profile_settle(half, NULL);
	profile_settle(profile, NULL);
	timeline_settle(timeline);

	for (enum top_by by = BY_FUNCTION; by <= BY_RANK; by++)
		top_print(profile, &(struct top_options){ .by = by }, out);
	flame_write_svg(&flame, out);
	compare(half, profile, out);
	trace_write(timeline, out);
	export_speedscope(profile, out, &err);
	export_gprofiler(profile, out, &err);
	check_is_text(buf_slice(&out->buf));

	/* The first is mostly its own script, and the second is compressed. */
	flame_write_html(&flame, out);
	export_pprof(profile, out, &err);
	return 0;
}
