/*
 * The static picture. Siblings are in the order of their names. Roots are at the top, or one thin,
 * deep stack would leave the first screen blank.
 */
#include <math.h>

#include "base/number.h"
#include "view/amount.h"
#include "view/escape.h"
#include "view/event_words.h"
#include "view/graph.h"
#include "view/load.h"
#include "view/noise.h"
#include "view/page/remarks.h"

#define WIDTH_PX 1200
#define MARGIN_PX 12
#define GRAPH_PX (WIDTH_PX - 2 * MARGIN_PX)
#define ROW_PX 17
#define TITLE_PX 40
#define HEADING_PX 34
#define LETTER_PX 6.65 /* of a monospace font at 11 pixels */
#define NARROWEST_PX 0.2

/* As in script/change.js, which explains them. */
#define FULL_CHANGE 0.1
#define LEAST_CHANGE 0.02
#define NOISE_SIGMAS 2

/* The graph of one event. */
struct panel {
	event_id event;
	const struct event_pair *pair; /* NULL without a comparison */
	struct graph graph;	       /* sorted */
	unsigned kinds;		       /* a bit for each enum code_kind that it has */
};

struct box {
	const struct site *site; /* the first of its function's; NULL for "all" */
	size_t depth;
	uint64_t left, weight, earlier;
};

/* The boxes of one panel that are wide enough to see. */
struct layout {
	const struct panel *panel;
	VEC(struct box) boxes;
	struct box all;
	size_t rows;
};

struct picture {
	const struct flame *flame;
	struct functions *functions;
	VEC(struct panel) panels;
	struct output *out;
	size_t y;
};

static void add_panel(struct picture *picture, event_id event, const struct event_pair *pair)
{
	const struct flame *flame = picture->flame;
	struct functions *functions = picture->functions;
	struct panel panel = {
		event, pair, { .functions = functions, .reversed = flame->reversed }, 0
	};

	graph_add(&panel.graph, flame->profile, event, SIDE_PRESENT);
	if (pair)
		graph_add(&panel.graph, flame->comparison->before, pair->before, SIDE_EARLIER);
	vec_for_each(&panel.graph.paths, path) {
		for (size_t i = 0; i < path->depth; i++) {
			function_id function = functions_site(functions, path->sites[i])->function;

			panel.kinds |= 1U << functions->list.items[function].kind;
		}
	}
	graph_sort(&panel.graph);
	vec_push(&picture->panels, panel);
}

static void close_box(struct layout *layout, struct box box, uint64_t whole)
{
	box.weight = layout->all.weight - box.left;
	box.earlier = layout->all.earlier - box.earlier;
	if (fraction_of(box.weight, whole) * GRAPH_PX < NARROWEST_PX)
		return;
	vec_push(&layout->boxes, box);
	layout->rows = MAX(layout->rows, box.depth + 1);
}

/* A box opens at the first path that has it, noting the sums so far, and closes after the last. */
static struct layout lay_out(const struct panel *panel, uint64_t whole)
{
	const struct functions *functions = panel->graph.functions;
	struct layout layout = { .panel = panel, .rows = 1 };
	VEC(struct box) open = { 0 };

	vec_for_each(&panel->graph.paths, path) {
		size_t shared = 0;

		while (shared < MIN(path->depth, open.len) &&
		       open.items[shared].site->function ==
			       functions_site(functions, path->sites[shared])->function)
			shared++;
		while (open.len > shared)
			close_box(&layout, open.items[--open.len], whole);
		for (size_t i = shared; i < path->depth; i++)
			vec_push(&open,
				 (struct box){ .site = functions_site(functions, path->sites[i]),
					       .depth = i + 1,
					       .left = layout.all.weight,
					       .earlier = layout.all.earlier });
		layout.all.weight = number_add(layout.all.weight, path->weight);
		layout.all.earlier = number_add(layout.all.earlier, path->earlier);
	}
	while (open.len)
		close_box(&layout, open.items[--open.len], whole);
	vec_fini(&open);
	return layout;
}

/* In hexadecimal, since not every program that draws SVG knows hsl(). The rest are fractions. */
static void write_fill(struct output *out, double hue, double saturation, double lightness)
{
	static const double channel_turns[] = { 0, 8, 4 };
	double reach = saturation * fmin(lightness, 1 - lightness);

	output_add(out, SLICE(" fill=\"#"));
	for (size_t i = 0; i < ARRAY_LEN(channel_turns); i++) {
		double turn = fmod(channel_turns[i] + hue / 30 + 12, 12);
		double level = lightness - reach * fmax(-1, fmin(1, fmin(turn - 3, 9 - turn)));

		output_printf(out, "%02x", (unsigned)lround(255 * level));
	}
	output_add_byte(out, '"');
}

static void write_kind_fill(struct output *out, enum code_kind kind, double shade)
{
	write_fill(out, code_styles[kind].hue + 6 * shade, code_styles[kind].saturation / 100.0,
		   0.78 + 0.04 * shade);
}

static void write_change_fill(struct output *out, double change)
{
	double strength = fmin(1, sqrt(fabs(change) / FULL_CHANGE));

	write_fill(out, change > 0 ? 2 : 218, 0.85 * sqrt(strength), 0.92 - 0.28 * strength);
}

/* Weights of one unit are compared as they are, and others as shares of their totals. */
static bool compares_amounts(const struct catalog *cat, const struct event_pair *pair)
{
	return catalog_event(cat, pair->before)->unit == catalog_event(cat, pair->after)->unit;
}

/* How much of the whole a box has gained; 0 if that is slight, or could be chance. */
static double change_of(const struct picture *picture, const struct layout *layout,
			const struct box *box)
{
	const struct comparison *comparison = picture->flame->comparison;
	const struct event_pair *pair = layout->panel->pair;
	double before_whole = (double)MAX(layout->all.earlier, 1);
	double after_whole = (double)MAX(layout->all.weight, 1);

	if (compares_amounts(picture->functions->cat, pair))
		before_whole = after_whole = fmax(before_whole, after_whole);

	double before = (double)box->earlier / before_whole;
	double after = (double)box->weight / after_whole;
	double variance = before * noise_grain(comparison->before, pair->before) / before_whole +
			  after * noise_grain(comparison->after, pair->after) / after_whole;
	double least = fmax(NOISE_SIGMAS * sqrt(variance), LEAST_CHANGE * fmax(before, after));

	return fabs(after - before) > least ? after - before : 0;
}

/* As much of @text as fits in @width_px. */
static void write_fitted(struct output *out, struct slice text, double width_px)
{
	size_t room = (size_t)(width_px / LETTER_PX);

	if (text_head(text, room).len == text.len) {
		escape_xml(&out->buf, text);
	} else {
		escape_xml(&out->buf, text_head(text, room - 1));
		output_add(out, SLICE("\u2026"));
	}
}

static void write_tooltip(struct picture *picture, const struct layout *layout,
			  const struct box *box, struct slice name)
{
	const struct panel *panel = layout->panel;
	const struct catalog *cat = picture->functions->cat;
	struct slice unit = catalog_event_unit(cat, panel->event);
	struct output *out = picture->out;

	output_add(out, SLICE("<title>"));
	escape_xml(&out->buf, name);
	output_printf(out, " (%s, %.2f%%", amount_of(box->weight, unit).text,
		      100 * fraction_of(box->weight, layout->all.weight));
	if (panel->pair)
		output_printf(
			out, "; before %s, %.2f%%",
			amount_of(box->earlier, catalog_event_unit(cat, panel->pair->before)).text,
			100 * fraction_of(box->earlier, layout->all.earlier));
	output_add_byte(out, ')');
	if (box->site && site_symbol_says_more(picture->functions, box->site)) {
		output_add_byte(out, '\n');
		escape_xml(&out->buf, catalog_name(cat, box->site->symbol));
	}
	if (box->site && box->site->file) {
		output_add_byte(out, '\n');
		escape_xml(&out->buf, catalog_name(cat, box->site->file));
	}
	output_add(out, SLICE("</title>"));
}

static void write_box(struct picture *picture, const struct layout *layout, const struct box *box)
{
	const struct functions *functions = picture->functions;
	struct slice name =
		box->site ? functions_name(functions, box->site->function) : SLICE("all");
	double x = MARGIN_PX + fraction_of(box->left, layout->all.weight) * GRAPH_PX;
	double width = fraction_of(box->weight, layout->all.weight) * GRAPH_PX;
	size_t y = picture->y + box->depth * ROW_PX;
	struct output *out = picture->out;

	output_add(out, SLICE("<g>"));
	write_tooltip(picture, layout, box, name);
	output_printf(out, "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\"", x, y,
		      width - fmin(0.6, width / 5), ROW_PX - 1);
	if (layout->panel->pair)
		write_change_fill(out, change_of(picture, layout, box));
	else if (box->site)
		write_kind_fill(out, functions->list.items[box->site->function].kind,
				(double)functions_shade(functions, box->site->function) /
					FUNCTION_SHADES);
	else
		write_change_fill(out, 0);
	output_add(out, SLICE("/>"));
	if (width > 4 * LETTER_PX) {
		output_printf(out, "<text x=\"%.1f\" y=\"%zu\">", x + 3, y + ROW_PX - 5);
		write_fitted(out, name, width - 6);
		output_add(out, SLICE("</text>"));
	}
	output_add(out, SLICE("</g>\n"));
}

/* Starts an entry that ends at *@x, which moves left. The caller gives its fill. */
static void start_legend_entry(struct picture *picture, const char *name, double *x)
{
	*x -= (double)strlen(name) * LETTER_PX + 28;
	output_printf(picture->out,
		      "<text x=\"%.1f\" y=\"%zu\">%s</text>"
		      "<rect x=\"%.1f\" y=\"%zu\" width=\"10\" height=\"10\" rx=\"2\"",
		      *x + 28, picture->y - 9, name, *x + 14, picture->y - 18);
}

static void write_legend(struct picture *picture, const struct panel *panel)
{
	double x = WIDTH_PX - MARGIN_PX;

	for (int change = -1; panel->pair && change <= 1; change += 2) {
		start_legend_entry(picture, change > 0 ? "grew" : "shrank", &x);
		write_change_fill(picture->out, change);
		output_add(picture->out, SLICE("/>\n"));
	}
	for (unsigned kind = CODE_KIND_COUNT; !panel->pair && kind--;) {
		if (!(panel->kinds & 1U << kind))
			continue;
		start_legend_entry(picture, code_styles[kind].name, &x);
		write_kind_fill(picture->out, kind, 0);
		output_add(picture->out, SLICE("/>\n"));
	}
}

/* A line of text whose foot is just above picture->y. */
static void write_line(struct picture *picture, const char *attributes, struct slice text)
{
	output_printf(picture->out, "<text x=\"%d\" y=\"%zu\" %s>", MARGIN_PX, picture->y - 9,
		      attributes);
	write_fitted(picture->out, text, GRAPH_PX);
	output_add(picture->out, SLICE("</text>\n"));
}

static void write_panel(struct picture *picture, const struct layout *layout)
{
	const struct panel *panel = layout->panel;
	SCOPED(buf) heading = { 0 };

	if (panel->pair)
		comparison_describe(picture->flame->comparison, panel->pair, &heading);
	else
		profile_describe_event(picture->flame->profile, panel->event, &heading);
	picture->y += HEADING_PX;
	write_line(picture, "font-size=\"13\" font-weight=\"bold\"", buf_slice(&heading));
	write_legend(picture, panel);
	write_box(picture, layout, &layout->all);
	vec_for_each(&layout->boxes, box)
		write_box(picture, layout, box);
	picture->y += layout->rows * ROW_PX;
}

static void write_top(struct picture *picture, size_t panels_px)
{
	SCOPED(remarks) lost = remarks_of_losses(picture->flame);
	SCOPED(buf) title = { 0 };
	size_t height = TITLE_PX + lost.shown.len * ROW_PX + MAX(panels_px, ROW_PX) + MARGIN_PX;

	output_printf(picture->out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		      "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"11\">\n"
		      "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		      WIDTH_PX, height, WIDTH_PX, height);
	picture->y = TITLE_PX;
	flame_add_title(picture->flame, &title);
	write_line(picture, "font-size=\"17\" font-weight=\"bold\"", buf_slice(&title));
	vec_for_each(&lost.shown, line) {
		output_printf(picture->out,
			      "<rect y=\"%zu\" width=\"100%%\" height=\"%d\" fill=\"#fff3d4\"/>",
			      picture->y - 4, ROW_PX);
		picture->y += ROW_PX;
		write_line(picture, "fill=\"#6b4700\"",
			   catalog_name(picture->functions->cat, *line));
	}
	if (!panels_px) {
		AUTO_FREE char *why = xasprintf("Nothing to draw: %s.",
						profile_why_empty(picture->flame->profile));

		picture->y += ROW_PX;
		write_line(picture, "", slice_of(why));
	}
}

void flame_write_svg(const struct flame *flame, struct output *out)
{
	AUTO(functions) *functions = functions_new(flame->profile->sink.cat);
	struct picture picture = { .flame = flame, .functions = functions, .out = out };
	VEC(struct layout) layouts = { 0 };
	size_t panels_px = 0;

	functions->by_name = flame->comparison;
	if (flame->comparison) {
		vec_for_each(&flame->comparison->pairs, pair)
			add_panel(&picture, pair->after, pair);
	} else {
		vec_for_each(&flame->profile->events, event)
			add_panel(&picture, *event, NULL);
	}
	vec_for_each(&picture.panels, panel) {
		struct layout layout =
			lay_out(panel, profile_total(flame->profile, panel->event).weight);

		vec_push(&layouts, layout);
		panels_px += HEADING_PX + layout.rows * ROW_PX;
	}
	write_top(&picture, panels_px);
	vec_for_each(&layouts, layout) {
		write_panel(&picture, layout);
		vec_fini(&layout->boxes);
	}
	output_add(out, SLICE("</svg>\n"));
	vec_fini(&layouts);
	vec_for_each(&picture.panels, panel)
		graph_fini(&panel->graph);
	vec_fini(&picture.panels);
}
