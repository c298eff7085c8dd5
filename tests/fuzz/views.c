/*
 * The views of any stream, whose weights and times may be anything. An input's size picks one view,
 * so that runs are quick and a replay, which cuts it at every byte, tries them all.
 */
#include "base/utf8.h"
#include "export/export.h"
#include "export/trace.h"
#include "stream/reader.h"
#include "tests/support/fuzz.h"
#include "view/annotate.h"
#include "view/diff.h"
#include "view/page/flame.h"
#include "view/page/samples.h"
#include "view/summary.h"
#include "view/top.h"
#include "view/tree.h"

enum output_kind {
	TOP,
	TREE,
	ANNOTATE,
	SUMMARY,
	SVG,
	HTML,
	DIFF,
	DIFF_SVG,
	TRACE,
	SPEEDSCOPE,
	GPROFILER,
	PPROF,
	VIEW_COUNT
};

static void read_into(struct sink *sink, struct slice bytes)
{
	AUTO(input) *in = input_from_memory(bytes, "input");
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

/* No name may end the element that holds the profile. */
static void check_page(struct slice page)
{
	const char *data = slice_search(page, SLICE("id=\"profile\""));
	const char *end = slice_search(page, SLICE("</script>\n<script type="));

	if (!data || !end || slice_find(slice_between(data, end), '<'))
		abort();
	check_is_text(slice_between(data, end));
}

static void compare(const struct view *shown, struct slice earlier, enum output_kind view,
		    struct output *out)
{
	const struct profile *after = shown->profile;
	AUTO(profile) *before = profile_new(after->sink.cat, KEEP_STACK);
	SCOPED(comparison) comparison = { before, after, .absolute = earlier.len % 2 };
	struct error err;

	read_into(&before->sink, earlier);
	profile_settle(before, NULL);
	if (!comparison_pair(&comparison, &err))
		return;
	if (view == DIFF_SVG) {
		flame_write_svg(&(struct flame){ .profile = after,
						 .comparison = &comparison,
						 .reversed = true },
				out);
	} else {
		struct diff diff = { .comparison = &comparison, .view = shown };

		diff_print(&diff, out);
		diff_explain_wholes(&diff);
		diff_passes(&diff, 1);
	}
}

static void draw_trees(const struct view *shown, struct output *out)
{
	const char *pattern = "[a-m]";
	struct cli_words names = { &pattern, 1, 1 };
	struct error err;

	tree_print(shown, &(struct tree_options){ 0 }, out, &err);
	tree_print(shown, &(struct tree_options){ names, names, .lines = true }, out, &err);
}

static void summarise(struct slice bytes, struct output *out)
{
	struct summary_options options = { 0 };
	struct error err;
	AUTO(summary) *summary = summary_new(&options, &err);

	read_into(summary_sink(summary), bytes);
	summary_print(summary, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice bytes = { (const char *)data, size };
	enum output_kind view = size % VIEW_COUNT;
	enum top_by by = size / VIEW_COUNT % (BY_RANK + 1);
	struct error err;
	AUTO(view) *shown = view_new(&(struct view_options){ 0 }, PPROF_KEEP, &err);
	struct profile *profile = shown->profile;
	AUTO(timeline) *timeline = timeline_new(profile);
	AUTO(output) *out = output_from_fd(-1, "output");
	AUTO(page_samples) *samples = view == HTML ? page_samples_new(shown) : NULL;
	struct flame flame = { .profile = profile, .samples = samples };

	read_into(view == TRACE ? &timeline->sink : &profile->sink, bytes);
	profile_settle(profile, NULL);
	switch (view) {
	case TOP:
		top_print(shown, &(struct top_options){ .by = by, .order = size / 2 % 2 }, out);
		break;
	case TREE:
		draw_trees(shown, out);
		break;
	case ANNOTATE:
		annotate_print(shown, &(struct annotate_options){ .name = ".", .context = 2 }, out,
			       &err);
		break;
	case SUMMARY:
		summarise(bytes, out);
		break;
	case SVG:
		flame_write_svg(&flame, out);
		break;
	case HTML:
		page_samples_settle(samples);
		flame_write_page(&flame, out, &err);
		check_page(buf_slice(&out->buf));
		return 0;
	case DIFF:
	case DIFF_SVG:
		compare(shown, slice_head(bytes, size / 2), view, out);
		break;
	case TRACE:
		timeline_settle(timeline);
		trace_write(timeline, out);
		break;
	case SPEEDSCOPE:
		export_speedscope(profile, out, &err);
		break;
	case GPROFILER:
		export_gprofiler(profile, out, &err);
		break;
	default:
		export_pprof(profile, out, &err);
		return 0;
	}
	check_is_text(buf_slice(&out->buf));
	return 0;
}
