/*
 * Names are JSON strings. The long lists of numbers are strings too, of a few characters a number,
 * since JSON's arrays would be three times the size and take longer to parse than to draw.
 */
#include "view/page/data.h"

#include <inttypes.h>

#include "view/escape.h"
#include "view/event_words.h"
#include "view/load.h"
#include "view/noise.h"
#include "view/page/remarks.h"
#include "view/page/samples.h"
#include "view/page/source_lines.h"

struct page {
	const struct flame *flame;
	const struct page_samples *samples;
	const struct catalog *cat;
	struct output *out;
	uint32_t *path_places; /* by a path's number, its place in the sorted graph */
};

/* Five bits a character, low ones first, with a sixth that says that more follow. */
static void write_digits(struct output *out, uint64_t value)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+-";

	for (; value >= 32; value >>= 5)
		buf_add_byte(&out->buf, digits[32 | (value & 31)]);
	output_add_byte(out, digits[value]);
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
static void write_sites(struct output *out, const struct view *view)
{
	const struct functions *functions = view->functions;
	const struct catalog *cat = functions->cat;
	SCOPED(intern) texts = { 0 };

	intern_add(&texts, SLICE(""));
	output_printf(out, ",\n\"siteCount\":%" PRIu32 ",\"sites\":\"",
		      intern_count(&functions->sites));
	for (site_id id = 0; id < intern_count(&functions->sites); id++) {
		const struct site *site = functions_site(functions, id);
		name_id names[] = { site_symbol_says_more(functions, site) ? site->symbol : 0,
				    catalog_dso(cat, site->dso)->path, site->file };

		write_digits(out, site->function);
		for (size_t i = 0; i < ARRAY_LEN(names); i++)
			write_digits(out, intern_add(&texts, catalog_name(cat, names[i])));
		write_digits(out, site->line);
		write_digits(out, own_site_owner(view->own, id));
	}
	output_add(out, SLICE("\",\n\"texts\":["));
	for (uint32_t i = 0; i < intern_count(&texts); i++)
		json_text(out, i ? "," : "", intern_key(&texts, i));
	output_add_byte(out, ']');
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
static void write_callee(struct output *out, struct callees *callees, const site_id *sites,
			 size_t at)
{
	uint32_t caller = at ? sites[at - 1] + 1 : 0;
	uint64_t *number = map_put(&callees->numbers, map_key(caller, sites[at]));

	write_digits(out, *number);
	if (!*number) {
		*number = ++*vec_at(&callees->counts, caller);
		write_digits(out, sites[at]);
	}
}

/*
 * Each path is how many sites it shares with the last, how many follow, and those. Then comes the
 * frame that the user's code called last, counting from 1 at the leaf, or 0.
 */
static void write_stacks(struct output *out, const struct graph *graph, const struct view *view)
{
	SCOPED(callees) callees = { 0 };
	struct path last = { 0 };
	size_t frames = 0;

	output_add(out, SLICE(",\n\"stacks\":\""));
	vec_for_each(&graph->paths, path) {
		struct stack stack = catalog_stack(view->cat, path->stack);
		size_t shared = 0;

		while (shared < MIN(last.depth, path->depth) &&
		       last.sites[shared] == path->sites[shared])
			shared++;
		write_digits(out, shared);
		write_digits(out, path->depth - shared);
		for (size_t i = shared; i < path->depth; i++)
			write_callee(out, &callees, path->sites, i);
		write_digits(out, stack.depth - own_callee(view->own, stack));
		frames += path->depth;
		last = *path;
	}
	/* With these the page can make its arrays at once. */
	output_printf(out,
		      "\",\"stackCount\":%zu,\"frameCount\":%zu,\"callerCount\":%zu,"
		      "\"calleeCounts\":\"",
		      graph->paths.len, frames, callees.counts.len);
	vec_for_each(&callees.counts, count)
		write_digits(out, *count);
	output_add_byte(out, '"');
}

static void write_id(struct output *out, const char *key, int64_t id)
{
	if (id != UNKNOWN)
		output_printf(out, ",\"%s\":%" PRId64, key, id);
}

static void write_name(const struct page *page, const char *before, name_id name)
{
	if (name)
		json_text(page->out, before, catalog_name(page->cat, name));
}

static void write_threads(const struct page *page)
{
	struct output *out = page->out;
	SCOPED(buf) command = { 0 };

	output_add(out, SLICE(",\n\"threads\":["));
	for (uint32_t i = 0; i < intern_count(&page->samples->threads); i++) {
		const struct sampled_thread *thread = page_samples_thread(page->samples, i);

		json_text(out,
			  i ? ",{\"comm\":" : "{\"comm\":", catalog_name(page->cat, thread->comm));
		command.len = 0;
		add_short_command(&command, page_samples_command(page->samples, i));
		if (command.len)
			json_text(out, ",\"command\":", buf_slice(&command));
		write_name(page, ",\"host\":", thread->host);
		write_name(page, ",\"rank\":", thread->rank);
		write_id(out, "pid", thread->pid);
		write_id(out, "tid", thread->tid);
		write_id(out, "device", thread->device);
		write_id(out, "stream", thread->stream);
		output_add(out, thread->is_many ? SLICE(",\"many\":true}") : SLICE("}"));
	}
	output_add_byte(out, ']');
}

/* Slices are numbered from the one in which the profile starts. */
static int64_t first_slice(const struct page *page, const struct time_grid *grid)
{
	return time_grid_slice_at(grid, page->samples->row_times.times.first_ns);
}

/* @key gets the length of a slice, and when the first starts, counting from the first sample. */
static void write_slices(const struct page *page, const char *key, const struct time_grid *grid)
{
	if (grid->slice_ns)
		output_printf(page->out, ",\n\"%s\":{\"start\":%" PRId64 ",\"length\":%" PRId64 "}",
			      key,
			      first_slice(page, grid) * grid->slice_ns -
				      page->samples->row_times.times.first_ns,
			      grid->slice_ns);
}

static bool is_shown(const struct page *page, const struct activity *activity)
{
	const struct profile *profile = page->flame->profile;
	event_id view = profile_view(profile, activity->series);

	/* Cycles and cpu-clock would both say that a thread ran. */
	return view != NO_VIEW && (!event_is_sampled(page->cat, activity->event) ||
				   (profile->events.len && view == profile->events.items[0]));
}

/* Each cell is how many slices it is past the last, and its weight. */
static void write_activities(const struct page *page)
{
	const struct time_grid *grid = &page->samples->activity_times;
	struct output *out = page->out;
	bool is_first = true;

	output_add(out, SLICE(",\n\"activities\":["));
	for (uint32_t i = 0; i < intern_count(&page->samples->activities); i++) {
		const struct activity *activity =
			(const void *)intern_key(&page->samples->activities, i).ptr;
		size_t count;
		const struct time_cell *cells = time_grid_row(grid, i, &count);

		if (!count || !is_shown(page, activity))
			continue;
		output_printf(out,
			      "%s{\"thread\":%" PRIu32 ",\"kind\":\"%s\",\"isTime\":%d,"
			      "\"cells\":\"",
			      is_first ? "" : ",", activity->thread,
			      event_kind_word(catalog_event_kind(page->cat, activity->event)),
			      catalog_event_is_time(page->cat, activity->event));
		is_first = false;
		for (size_t at = 0; at < count; at++) {
			write_digits(out,
				     (uint64_t)(cells[at].slice - (at ? cells[at - 1].slice
								      : first_slice(page, grid))));
			write_digits(out, cells[at].weight);
		}
		output_add(out, SLICE("\"}"));
	}
	output_add_byte(out, ']');
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

/* What divides every weight of a view. For sampled time it is mostly the period. */
static uint64_t weight_step(const struct page *page, event_id view, enum graph_side side)
{
	uint64_t step = 0;

	for (uint32_t i = 0; i < page->samples->rows.len && step != 1; i++) {
		const struct sample_row *row = &page->samples->rows.items[i];
		size_t count;

		if (row->view != view || row->key.side != side)
			continue;
		step = common_divisor(row->untimed_weight, step);
		for (const struct time_cell *cell =
			     time_grid_row(&page->samples->row_times, i, &count);
		     count--; cell++)
			step = common_divisor(cell->weight, step);
	}
	return step ?: 1;
}

/*
 * A row is its stack, twice its thread plus 1 if it is parked, and its number of cells. A cell is
 * how many slices it is past the last, its count and its weight. Here slices count from 1, and 0
 * holds what has no time.
 */
static void write_row(const struct page *page, uint32_t number, uint64_t step)
{
	const struct time_grid *grid = &page->samples->row_times;
	const struct sample_row *row = &page->samples->rows.items[number];
	bool has_untimed = row->untimed_weight || row->untimed_count;
	struct output *out = page->out;
	size_t count;
	const struct time_cell *cells = time_grid_row(grid, number, &count);

	write_digits(out, page->path_places[row->key.path]);
	write_digits(out, 2 * row->key.thread + row->is_parked);
	write_digits(out, count + has_untimed);
	if (has_untimed) {
		write_digits(out, 0);
		write_digits(out, row->untimed_count);
		write_digits(out, row->untimed_weight / step);
	}
	for (size_t i = 0; i < count; i++) {
		write_digits(out, (uint64_t)(cells[i].slice - (i ? cells[i - 1].slice
								 : first_slice(page, grid) - 1)));
		write_digits(out, cells[i].count);
		write_digits(out, cells[i].weight / step);
	}
}

static void write_event(const struct page *page, const struct profile *profile, event_id view,
			enum graph_side side)
{
	const struct catalog *cat = page->cat;
	uint64_t step = weight_step(page, view, side);
	struct output *out = page->out;

	json_text(out, "\n{\"label\":", profile_event_title(profile, view));
	json_text(out, ",\"event\":", catalog_event_name(cat, view));
	json_text(out, ",\"unit\":", catalog_event_unit(cat, view));
	output_printf(out,
		      ",\"kind\":\"%s\",\"counts\":\"%s\",\"weight\":%" PRIu64 ",\"grain\":%.17g,"
		      "\"step\":%" PRIu64 ",\"rows\":\"",
		      event_kind_word(catalog_event_kind(cat, view)),
		      profile_count_noun(profile, view) ?: "", profile_total(profile, view).weight,
		      noise_grain(profile, view), step);
	for (uint32_t i = 0; i < page->samples->rows.len; i++)
		if (page->samples->rows.items[i].view == view &&
		    page->samples->rows.items[i].key.side == side)
			write_row(page, i, step);
	output_add(out, SLICE("\"}"));
}

static void write_events(const struct page *page)
{
	const struct comparison *comparison = page->flame->comparison;
	const struct profile *profile = page->flame->profile;
	size_t count = comparison ? comparison->pairs.len : profile->events.len;

	output_add(page->out, SLICE(",\n\"events\":["));
	for (size_t i = 0; i < count; i++) {
		output_add(page->out, i ? SLICE(",") : SLICE(""));
		write_event(page, profile,
			    comparison ? comparison->pairs.items[i].after
				       : profile->events.items[i],
			    SIDE_PRESENT);
	}
	output_add(page->out, SLICE("],\n\"earlierEvents\":["));
	for (size_t i = 0; comparison && i < count; i++) {
		output_add(page->out, i ? SLICE(",") : SLICE(""));
		write_event(page, comparison->before, comparison->pairs.items[i].before,
			    SIDE_EARLIER);
	}
	output_add_byte(page->out, ']');
	if (!count)
		json_text(page->out, ",\"whyEmpty\":", slice_of(profile_why_empty(profile)));
}

static void write_remarks(const struct page *page, const char *key, struct remarks remarks)
{
	output_printf(page->out, ",\n\"%s\":[", key);
	for (size_t i = 0; i < remarks.shown.len; i++)
		json_text(page->out, i ? "," : "", catalog_name(page->cat, remarks.shown.items[i]));
	output_add_byte(page->out, ']');
	remarks_fini(&remarks);
}

void page_write_data(const struct flame *flame, struct output *out)
{
	struct page_samples *samples = flame->samples;
	struct graph *graph = &samples->graph;
	AUTO_FREE uint32_t *places = xcalloc(graph->paths.len, sizeof(*places));
	struct page page = { flame, samples, samples->view->cat, out, places };

	graph_sort(graph);
	for (uint32_t i = 0; i < graph->paths.len; i++)
		places[graph->paths.items[i].number] = i;
	output_printf(out, "{\"reversed\":%d,\"duration\":%" PRIu64, flame->reversed,
		      interval_ns(samples->row_times.times));
	if (samples->startup.from_ms || samples->startup.to_ms != NO_SLOT)
		output_printf(out, ",\"steadyMs\":[%" PRIu32 ",%" PRIu32 "]",
			      samples->startup.from_ms, samples->startup.to_ms);
	if (flame->comparison) {
		json_text(out, ",\"runs\":[", slice_of(flame->before_path ?: ""));
		json_text(out, ",", slice_of(flame->path ?: ""));
		output_add_byte(out, ']');
	}
	if (flame->with_source)
		page_write_source_lines(samples->view, out);
	write_remarks(&page, "lost", remarks_of_losses(flame));
	write_remarks(&page, "notes", remarks_of_notes(flame));
	write_functions(out, graph->functions);
	write_sites(out, samples->view);
	write_stacks(out, graph, samples->view);
	write_threads(&page);
	write_slices(&page, "slices", &samples->row_times);
	write_slices(&page, "activitySlices", &samples->activity_times);
	write_activities(&page);
	write_events(&page);
	output_add_byte(out, '}');
}
