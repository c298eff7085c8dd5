/* The page: the files of page/, around the profile as JSON. */
#include <inttypes.h>

#include "view/escape.h"
#include "view/page/panels.h"

/* lib/build.mk rebuilds this file when one of them changes. */
#define PAGE_FILE(name) ".incbin \"lib/view/page/" name "\"\n"
#define EMBED(symbol, files)                                                                  \
	__asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n" files ".byte 0\n" \
		".popsection");                                                               \
	extern const char(symbol)[]

EMBED(flame_page_style, PAGE_FILE("page.css"));
EMBED(flame_page_body, PAGE_FILE("body.html"));
EMBED(flame_page_script, PAGE_FILE("format.js") PAGE_FILE("tree.js") PAGE_FILE("painter.js")
				 PAGE_FILE("chart.js") PAGE_FILE("tip.js") PAGE_FILE("page.js"));

/* Five bits a character, low ones first, with a sixth that says that more follow. */
static void add_digits(struct buf *to, uint64_t value)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+-";

	for (; value >= 32; value >>= 5)
		buf_add_byte(to, digits[32 | (value & 31)]);
	buf_add_byte(to, digits[value]);
}

/* For each site, the callees that have been written after it, numbered from 1 as they came. */
struct callees {
	struct map numbers;
	VEC(uint32_t) counts;
};

static void callees_fini(struct callees *callees)
{
	map_fini(&callees->numbers);
	vec_fini(&callees->counts);
}

/*
 * A site is its number among its caller's callees, or 0 and its id the first time. That is nearly
 * always one character, and made a page of 100,000 stacks 4.7 MiB instead of 9.
 */
static void add_site(struct buf *to, struct callees *callees, const site_id *sites, size_t at)
{
	uint32_t caller = at ? sites[at - 1] + 1 : 0;
	uint64_t *number = map_put(&callees->numbers, map_key(caller, sites[at]));

	add_digits(to, *number);
	if (!*number) {
		*number = ++*vec_at(&callees->counts, caller);
		add_digits(to, sites[at]);
	}
}

/* How many each has, so that the page can keep them all in one array. */
static void write_callee_counts(struct output *out, const struct callees *callees)
{
	output_add(out, SLICE(",\"calleeCounts\":\""));
	vec_for_each(&callees->counts, count)
		add_digits(&out->buf, *count);
	output_printf(out, "\",\"callerCount\":%zu", callees->counts.len);
}

/* Each path is how many sites it shares with the last, how many follow, those, and its weights. */
static void write_stacks(struct output *out, const struct panel *panel)
{
	SCOPED(callees) callees = { 0 };
	struct path last = { 0 };
	size_t frames = 0;

	output_add(out, SLICE("\"stacks\":\""));
	vec_for_each(&panel->graph.paths, path) {
		size_t shared = 0;

		while (shared < MIN(last.depth, path->depth) &&
		       last.sites[shared] == path->sites[shared])
			shared++;
		add_digits(&out->buf, shared);
		add_digits(&out->buf, path->depth - shared);
		for (size_t i = shared; i < path->depth; i++)
			add_site(&out->buf, &callees, path->sites, i);
		add_digits(&out->buf, path->weight);
		add_digits(&out->buf, path->count);
		if (panel->pair)
			add_digits(&out->buf, path->earlier);
		output_drain(out);
		frames += path->depth;
		last = *path;
	}
	output_printf(out, "\",\"stackCount\":%zu,\"frameCount\":%zu", panel->graph.paths.len,
		      frames);
	write_callee_counts(out, &callees);
}

static void write_view(struct output *out, const struct profile *profile, const struct panel *panel)
{
	const struct catalog *cat = profile->sink.cat;
	struct event_total total = profile_total(profile, panel->event);
	const char *counts = profile_count_noun(profile, panel->event) ?: "";

	json_text(out, "\n{\"label\":", profile_event_title(profile, panel->event));
	json_text(out, ",\"event\":", catalog_event_name(cat, panel->event));
	json_text(out, ",\"unit\":", catalog_event_unit(cat, panel->event));
	output_printf(out, ",\"weight\":%" PRIu64 ",\"counts\":\"%s\",\"kinds\":%u,", total.weight,
		      counts, panel->kinds);
	if (panel->pair) {
		json_text(out, "\"earlierUnit\":", catalog_event_unit(cat, panel->pair->before));
		output_printf(out, ",\"scale\":%.17g,\"earlierScale\":%.17g,",
			      panel->pair->after_scale, panel->pair->before_scale);
	}
	write_stacks(out, panel);
	output_add_byte(out, '}');
}

static void write_functions(struct output *out, const struct functions *functions)
{
	output_add(out, SLICE(",\n\"kinds\":["));
	for (size_t i = 0; i < CODE_KIND_COUNT; i++)
		output_printf(out, "%s{\"name\":\"%s\",\"hue\":%d,\"saturation\":%d}", i ? "," : "",
			      code_styles[i].name, code_styles[i].hue, code_styles[i].saturation);
	output_add(out, SLICE("],\n\"functions\":["));
	for (function_id id = 0; id < functions->list.len; id++) {
		json_text(out, id ? ",[" : "[", functions_name(functions, id));
		output_printf(out, ",%u,%d]", functions->list.items[id].kind,
			      functions_shade(functions, id));
	}
	output_add_byte(out, ']');
}

/* Sites share their symbols, binaries and files, so those are numbers in a list of texts. */
static void write_sites(struct output *out, const struct functions *functions)
{
	const struct catalog *cat = functions->cat;
	SCOPED(intern) texts = { 0 };

	output_add(out, SLICE(",\n\"sites\":["));
	for (site_id id = 0; id < intern_count(&functions->sites); id++) {
		const struct site *site = functions_site(functions, id);
		name_id names[] = { site_symbol_says_more(functions, site) ? site->symbol : 0,
				    catalog_dso(cat, site->dso)->path, site->file };

		output_printf(out, "%s[%" PRIu32, id ? "," : "", site->function);
		for (size_t i = 0; i < ARRAY_LEN(names); i++) {
			output_add_byte(out, ',');
			output_add_number(out, intern_add(&texts, catalog_name(cat, names[i])));
		}
		output_printf(out, ",%" PRIu32 "]", site->line);
	}
	output_add(out, SLICE("],\n\"texts\":["));
	for (uint32_t i = 0; i < intern_count(&texts); i++)
		json_text(out, i ? "," : "", intern_key(&texts, i));
	output_add_byte(out, ']');
}

static void write_remarks(struct output *out, const struct catalog *cat, const char *key,
			  const struct remarks *remarks)
{
	output_printf(out, ",\n\"%s\":[", key);
	for (size_t i = 0; i < remarks->shown.len; i++)
		json_text(out, i ? "," : "", catalog_name(cat, remarks->shown.items[i]));
	output_add_byte(out, ']');
}

static void write_profile(struct output *out, const struct flame *flame)
{
	const struct catalog *cat = flame->profile->sink.cat;
	SCOPED(panels) panels;

	/* The page turns the stacks round itself. */
	panels_init(&panels, flame, false);
	output_printf(out, "{\"diff\":%d,\"reversed\":%d", !!flame->comparison, flame->reversed);
	if (!panels.list.len)
		json_text(out, ",\"whyEmpty\":", slice_of(profile_why_empty(flame->profile)));
	write_remarks(out, cat, "lost", &panels.lost);
	write_remarks(out, cat, "notes", &panels.notes);
	write_functions(out, panels.functions);
	write_sites(out, panels.functions);
	output_add(out, SLICE(",\n\"views\":["));
	vec_for_each(&panels.list, panel) {
		if (panel != panels.list.items)
			output_add_byte(out, ',');
		write_view(out, flame->profile, panel);
	}
	output_add(out, SLICE("]}"));
}

void flame_write_html(const struct flame *flame, struct output *out)
{
	output_add(out,
		   SLICE("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
			 "<meta name=\"viewport\" content=\"width=device-width\">\n"
			 "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src "
			 "'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
			 "<title>"));
	escape_xml(&out->buf, slice_of(flame->title));
	output_add(out, SLICE("</title>\n<style>\n"));
	output_add(out, slice_of(flame_page_style));
	output_add(out, SLICE("</style>\n</head>\n<body>\n"));
	output_add(out, slice_of(flame_page_body));
	output_add(out, SLICE("<script id=\"profile\" type=\"application/json\">"));
	write_profile(out, flame);
	output_add(out, SLICE("</script>\n<script>\n"));
	output_add(out, slice_of(flame_page_script));
	output_add(out, SLICE("</script>\n</body>\n</html>\n"));
}
