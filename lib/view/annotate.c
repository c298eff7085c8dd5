#include "view/annotate.h"

#include <ctype.h>

#include "base/diag.h"
#include "base/number.h"
#include "view/event_words.h"
#include "view/finder.h"
#include "view/source.h"
#include "view/table.h"

#define MOST_EVENTS 8 /* columns */
#define TAB_WIDTH 8
#define FARTHEST_HEADER 200 /* lines above a function's first that has weight */
#define HOT_LINE 0.25	    /* of the function's weight */

/* A stack counts once in each sum, however often it recurses. */
struct sum {
	uint64_t self[MOST_EVENTS], total[MOST_EVENTS]; /* by column */
	const struct tally *last_counted;
};

struct line {
	uint32_t number; /* 0: not known */
	struct sum sum;
};

/* One function's lines in one file. */
struct listing {
	struct site site; /* that of its last line */
	struct sum sum;
	double share; /* its largest of any event */
	VEC(struct line) lines;
};

struct annotator {
	const struct view *view;
	const struct annotate_options *options;
	struct finder finder;
	size_t columns;
	struct map wanted;		/* functions */
	struct map listing_of, line_of; /* one more than the index, or 0 */
	VEC(struct listing) listings;
	struct table table;
};

static void annotator_fini(struct annotator *annotator)
{
	finder_fini(&annotator->finder);
	map_fini(&annotator->wanted);
	map_fini(&annotator->listing_of);
	map_fini(&annotator->line_of);
	vec_for_each(&annotator->listings, listing)
		vec_fini(&listing->lines);
	vec_fini(&annotator->listings);
	table_fini(&annotator->table);
}

static event_id event_at(const struct annotator *annotator, size_t column)
{
	return annotator->view->profile->events.items[column];
}

static uint64_t whole_at(const struct annotator *annotator, size_t column)
{
	return profile_total(annotator->view->profile, event_at(annotator, column)).weight;
}

/* The name of one line stands for its whole function. */
static void find_functions(struct annotator *annotator)
{
	const struct view *view = annotator->view;

	finder_prefer_whole_names(&annotator->finder);
	for (frame_id frame = 0; frame < intern_count(&view->cat->frames); frame++)
		if (finder_finds_frame(&annotator->finder, frame))
			map_put(&annotator->wanted, view_site(view, frame)->function);
}

static void add_to_sum(struct sum *sum, const struct tally *tally, size_t column, bool is_self)
{
	if (is_self)
		sum->self[column] = number_add(sum->self[column], tally->weight);
	if (sum->last_counted != tally)
		sum->total[column] = number_add(sum->total[column], tally->weight);
	sum->last_counted = tally;
}

static void count_site(struct annotator *annotator, const struct site *site,
		       const struct tally *tally, size_t column, bool is_self)
{
	uint64_t *known = map_put(&annotator->listing_of, map_key(site->function, site->file));

	if (!*known)
		*known = annotator->listings.len + 1;

	struct listing *listing = vec_at(&annotator->listings, *known - 1);
	uint64_t *line = map_put(&annotator->line_of, map_key((uint32_t)*known, site->line));

	if (!*line) {
		vec_push(&listing->lines, (struct line){ .number = site->line });
		*line = listing->lines.len;
	}
	if (site->line >= listing->site.line)
		listing->site = *site;
	add_to_sum(&listing->sum, tally, column, is_self);
	add_to_sum(&listing->lines.items[*line - 1].sum, tally, column, is_self);
	listing->share = MAX(listing->share,
			     fraction_of(listing->sum.total[column], whole_at(annotator, column)));
}

static void count_event(struct annotator *annotator, size_t column)
{
	const struct view *view = annotator->view;

	vec_for_each(&view->profile->tallies, tally) {
		if (tally->key->event != event_at(annotator, column) || !tally->weight)
			continue;

		struct stack stack = catalog_stack(view->cat, tally->key->stack);

		for (size_t i = 0; i < stack.depth; i++) {
			const struct site *site = view_site(view, stack.frames[i]);

			if (map_get(&annotator->wanted, site->function))
				count_site(annotator, site, tally, column, i + 1 == stack.depth);
		}
	}
}

static bool has_lines(const struct listing *listing)
{
	return listing->site.file && listing->site.line;
}

static int compare_listings(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;

	return COMPARE(has_lines(b), has_lines(a))
		       ?: COMPARE(b->share, a->share) ?: COMPARE(a->site.line, b->site.line);
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(((const struct line *)left)->number, ((const struct line *)right)->number);
}

/* "step" of "Trainer.step" or "ns::Trainer<int>::step". */
static struct slice last_word(struct slice name)
{
	size_t depth = 0, end = name.len;

	for (; end && (depth || name.ptr[end - 1] == '>'); end--)
		depth += (size_t)((name.ptr[end - 1] == '>') - (name.ptr[end - 1] == '<'));

	size_t start = end;

	while (start && (isalnum((unsigned char)name.ptr[start - 1]) || name.ptr[start - 1] == '_'))
		start--;
	return slice_skip(slice_head(name, end), start);
}

/* Where the function seems to start: the nearest line at or above @first with "NAME(". Or 0. */
static size_t find_header(const struct source_file *file, struct slice name, size_t first)
{
	AUTO_FREE char *opening = xasprintf("%.*s(", SLICE_ARGS(last_word(name)));

	for (size_t number = first; opening[1] && number && first - number < FARTHEST_HEADER;
	     number--)
		if (slice_search(source_file_line(file, number), slice_of(opening)))
			return number;
	return 0;
}

static void add_source_text(struct table *table, struct slice line)
{
	SCOPED(buf) text = { 0 };

	for (size_t i = 0; i < line.len; i++)
		if (line.ptr[i] == '\t')
			buf_printf(&text, "%*s", (int)(TAB_WIDTH - text.len % TAB_WIDTH), "");
		else
			buf_add_byte(&text, line.ptr[i]);
	table_text(table, buf_slice(&text));
}

/* @sum is NULL for a line with no weight, and @number is 0 for a row that is no line. */
static void add_row(struct annotator *annotator, const struct listing *listing,
		    const struct sum *sum, size_t number, struct slice text)
{
	struct table *table = &annotator->table;
	char digits[NUMBER_MAX_LEN];
	bool is_hot = false;

	for (size_t column = 0; sum && column < annotator->columns; column++)
		is_hot |= fraction_of(sum->total[column], listing->sum.total[column]) >= HOT_LINE &&
			  fraction_of(sum->total[column], whole_at(annotator, column)) >=
				  HOT_LINE * listing->share;
	table_row(table, is_hot ? TONE_WORSE : TONE_PLAIN);
	for (size_t column = 0; column < annotator->columns; column++) {
		if (!listing->sum.total[column])
			continue;
		if (sum && sum->total[column])
			table_share(table,
				    fraction_of(sum->total[column], whole_at(annotator, column)));
		else
			table_blank(table);
	}
	table_text(table, slice_between(digits, number ? number_put(digits, number) : digits));
	add_source_text(table, text);
}

/* Adds the lines after *@done through @last, which have no weight. */
static void add_context(struct annotator *annotator, const struct listing *listing,
			const struct source_file *file, size_t *done, size_t last)
{
	for (; *done < MIN(last, file->line_ends.len); ++*done)
		add_row(annotator, listing, NULL, *done + 1, source_file_line(file, *done + 1));
}

static void add_rows(struct annotator *annotator, const struct listing *listing,
		     const struct source_file *file)
{
	size_t context = file->line_ends.len ? MIN(annotator->options->context, UINT32_MAX) : 0;
	struct slice name = functions_name(annotator->view->functions, listing->site.function);
	size_t done = 0;

	vec_for_each(&listing->lines, line) {
		if (!line->number) {
			add_row(annotator, listing, &line->sum, 0, SLICE("(no line is known)"));
			continue;
		}

		size_t first = line->number - MIN(context, line->number - 1);

		if (done) {
			add_context(annotator, listing, file, &done,
				    MIN(done + context, line->number - 1));
		} else {
			size_t header = find_header(file, name, line->number) ?: first;

			done = header - 1;
			add_context(annotator, listing, file, &done, MIN(header, line->number - 1));
		}
		if (first > done + 2 && file->line_ends.len) {
			add_row(annotator, listing, NULL, 0, SLICE("..."));
			done = first - 1;
		}
		add_context(annotator, listing, file, &done, line->number - 1);
		add_row(annotator, listing, &line->sum, line->number,
			source_file_line(file, line->number));
		done = line->number;
	}

	size_t last = MIN(done + context, file->line_ends.len);

	while (last > done && !slice_trim(source_file_line(file, last)).len)
		last--;
	add_context(annotator, listing, file, &done, last);
}

static void start_listing(struct annotator *annotator, const struct listing *listing)
{
	const struct view *view = annotator->view;
	const char *headings[MOST_EVENTS + 3] = { 0 }, *separator = ": ";
	size_t count = 0;
	SCOPED(buf) title = { 0 };

	buf_add(&title, functions_name(view->functions, listing->site.function));
	buf_printf(&title, " in %s", catalog_name(view->cat, listing->site.file).ptr);
	for (size_t column = 0; column < annotator->columns; column++) {
		event_id event = event_at(annotator, column);
		uint64_t weight = listing->sum.total[column];

		if (!weight)
			continue;
		headings[count] = profile_event_title(view->profile, event).ptr;
		buf_printf(&title, "%s%s %s (%s)", separator, headings[count++],
			   amount_of(weight, catalog_event_unit(view->cat, event)).text,
			   amount_share(weight, whole_at(annotator, column)).text);
		separator = ", ";
	}
	headings[count++] = "LINE";
	headings[count] = "SOURCE";
	table_start(&annotator->table, SLICE(""), SLICE(""), buf_slice(&title), headings);
}

static void print_values(struct annotator *annotator, const struct listing *listing,
			 const struct source_file *file, size_t column)
{
	static const char *const headings[] = { "SELF", "SELF%", "TOTAL",  "TOTAL%", "FUNCTION",
						"FILE", "LINE",	 "SOURCE", NULL };
	const struct view *view = annotator->view;
	struct table *table = &annotator->table;

	table_start(table, catalog_event_name(view->cat, event_at(annotator, column)), SLICE(""),
		    SLICE(""), headings);
	vec_for_each(&listing->lines, line) {
		if (!line->sum.total[column])
			continue;
		table_row(table, TONE_PLAIN);
		table_weight(table, line->sum.self[column]);
		table_share(table,
			    fraction_of(line->sum.self[column], whole_at(annotator, column)));
		table_weight(table, line->sum.total[column]);
		table_share(table,
			    fraction_of(line->sum.total[column], whole_at(annotator, column)));
		table_text(table, functions_name(view->functions, listing->site.function));
		table_text(table, catalog_name(view->cat, listing->site.file));
		table_count(table, line->number);
		add_source_text(table, source_file_line(file, line->number));
	}
	table_finish(table, 0);
}

/* Leaves @file with no lines unless they may be shown, and says what is wrong once for each file.
 */
static void read_source(struct annotator *annotator, const struct listing *listing,
			struct source_file *file, struct map *explained)
{
	const struct annotate_options *options = annotator->options;
	const char *outcome = "";

	source_file_read(file, annotator->view->profile, &listing->site, options->source_dir);
	if (file->state == SOURCE_MISSING) {
		outcome = "; --source-dir DIR looks for it elsewhere";
	} else if (file->state == SOURCE_CHANGED && options->force) {
		outcome = ", so its lines may not be the ones that ran";
	} else if (file->state == SOURCE_CHANGED) {
		outcome = ", so its text is not shown; --force shows it all the same";
		file->line_ends.len = 0;
	}
	if (file->why && !(*map_put(explained, listing->site.file))++)
		diag_print("%s %s%s", catalog_name(annotator->view->cat, listing->site.file).ptr,
			   file->why, outcome);
}

static void print_listings(struct annotator *annotator)
{
	SCOPED(source_file) file = { 0 };
	SCOPED(map) explained = { 0 };
	size_t count = 0;

	vec_for_each(&annotator->listings, listing)
		count += has_lines(listing);

	size_t shown = table_rows_shown(count, annotator->options->limit);

	for (size_t i = 0; i < shown; i++) {
		struct listing *listing = &annotator->listings.items[i];

		vec_sort(&listing->lines, compare_lines);
		read_source(annotator, listing, &file, &explained);
		if (annotator->options->tsv) {
			for (size_t column = 0; column < annotator->columns; column++)
				print_values(annotator, listing, &file, column);
			continue;
		}
		start_listing(annotator, listing);
		add_rows(annotator, listing, &file);
		table_finish(&annotator->table, i + 1 == shown ? count - shown : 0);
	}
}

static bool explain_no_lines(const struct annotator *annotator, struct error *err)
{
	const struct functions *functions = annotator->view->functions;
	function_id function = annotator->listings.items[0].site.function;

	return error_set(
		err, "%s has no source lines; %s", functions_name(functions, function).ptr,
		functions->list.items[function].kind == CODE_NATIVE
			? "build it with -g, and read the recording with its binary at hand"
			: "perfpipe tree --lines --callers shows what leads to it");
}

bool annotate_print(const struct view *view, const struct annotate_options *options,
		    struct output *out, struct error *err)
{
	const char *name = options->name;
	SCOPED(annotator) annotator = { .view = view,
					.options = options,
					.finder = { .functions = view->functions,
						    .own = view->own },
					.columns = MIN(view->profile->events.len, MOST_EVENTS),
					.table = { .out = out, .tsv = options->tsv } };

	if (!finder_compile(&annotator.finder, &(struct cli_words){ &name, 1, 1 }, err))
		return false;
	if (view->profile->events.len > MOST_EVENTS)
		diag_print("only the first %d events are shown; choose with --event", MOST_EVENTS);
	find_functions(&annotator);
	for (size_t column = 0; column < annotator.columns; column++)
		count_event(&annotator, column);
	if (!annotator.listings.len)
		return !annotator.columns ||
		       error_set(
			       err,
			       "no stack has a function that matches '%s'; perfpipe top lists them",
			       name);
	vec_sort(&annotator.listings, compare_listings);
	if (!has_lines(&annotator.listings.items[0]))
		return explain_no_lines(&annotator, err);
	print_listings(&annotator);
	return true;
}
