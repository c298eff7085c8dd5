#include "view/page/source_lines.h"

#include "view/escape.h"
#include "view/source.h"

#define CONTEXT_LINES 2
#define MOST_LINE_CHARACTERS 200

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

/* @sites are of @file, in the order of their lines. */
static void write_lines(struct output *out, const struct source_file *file,
			const struct site *sites, size_t count)
{
	size_t next = 1;

	for (size_t i = 0; i < count; i++) {
		size_t line = sites[i].line;

		for (size_t at = MAX(next + CONTEXT_LINES, line) - CONTEXT_LINES;
		     at <= MIN(line + CONTEXT_LINES, file->line_ends.len); at++) {
			output_printf(out, "%s\"%zu\"", next > 1 ? "," : "", at);
			json_text(out, ":",
				  text_head(source_file_line(file, at), MOST_LINE_CHARACTERS));
			next = at + 1;
		}
	}
}

/* Returns whether it wrote anything. */
static bool write_file(struct view *view, struct output *out, const char *before,
		       const struct site *sites, size_t count)
{
	struct slice path = catalog_name(view->cat, sites->file);
	SCOPED(source_file) file = { 0 };

	source_file_read(&file, view->profile, sites, NULL);
	if (file.why)
		sink_note(&view->profile->sink, "%s %s%s", path.ptr, file.why,
			  source_file_fits(&file) ? "" : ", so its text is left out");
	if (!source_file_fits(&file))
		return false;
	json_text(out, before, path);
	output_add(out, SLICE(",{"));
	write_lines(out, &file, sites, count);
	output_add(out, SLICE("}]"));
	return true;
}

void page_write_source_lines(struct view *view, struct output *out)
{
	VEC(struct site) sites = { 0 };
	bool has_written = false;

	for (site_id id = 0; id < intern_count(&view->functions->sites); id++) {
		const struct site *site = functions_site(view->functions, id);

		/* "<string>" and its like name no file. */
		if (site->file && site->line && catalog_name(view->cat, site->file).ptr[0] != '<' &&
		    own_site_owner(view->own, id) == OWNER_USER)
			vec_push(&sites, *site);
	}
	vec_sort(&sites, compare_sites);
	output_add(out, SLICE(",\n\"sources\":["));
	for (size_t from = 0, to = 0; from < sites.len; from = to) {
		while (to < sites.len && sites.items[to].file == sites.items[from].file)
			to++;
		has_written |= write_file(view, out, has_written ? ",[" : "[", &sites.items[from],
					  to - from);
	}
	output_add_byte(out, ']');
	vec_fini(&sites);
}
