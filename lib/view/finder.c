#include "view/finder.h"

#include "base/diag.h"
#include "view/label.h"
#include "view/module.h"

enum match { MATCH_UNTRIED, MATCH_NONE, MATCH_PART, MATCH_MODULE, MATCH_WHOLE };

bool finder_compile(struct finder *finder, const struct cli_words *texts, struct error *err)
{
	finder->least = MATCH_PART;
	vec_for_each(texts, text) {
		finder->wants_no_own_code |= !strcmp(*text, NO_OWN_CODE);
		finder->has_punctuation |= strpbrk(*text, ":[(") != NULL;
	}
	return patterns_compile(&finder->patterns, texts, err);
}

void finder_fini(struct finder *finder)
{
	patterns_fini(&finder->patterns);
	vec_fini(&finder->by_site);
	vec_fini(&finder->by_frame);
}

/* Whether a pattern is @name, as it is or as a table prints it. */
static bool has_name(const struct finder *finder, struct slice name)
{
	SCOPED(buf) printed = { 0 };

	diag_add_printable(&printed, name);
	vec_for_each(&finder->patterns.list, pattern)
		if (name.len && (slice_equal(pattern->text, name) ||
				 slice_equal(pattern->text, buf_slice(&printed))))
			return true;
	return false;
}

/* The same for what @name holds, which it then empties. */
static bool take_name(const struct finder *finder, struct buf *name)
{
	bool found = has_name(finder, buf_slice(name));

	name->len = 0;
	return found;
}

/* The names that fold's options give. */
static bool has_folded_name(const struct finder *finder, const struct frame *frame)
{
	SCOPED(buf) name = { 0 };

	for (unsigned options = 0; options < 16; options++) {
		struct label_style style = { .raw = (options & 1) && frame->symbol,
					     .lines = options & 2,
					     .addresses = options & 4 };

		style.mark_kernel = style.mark_jit = style.mark_inline = options & 8;
		label_frame(finder->functions->cat, frame, &style, &name);
		if (take_name(finder, &name))
			return true;
	}
	return false;
}

/* The line's names, and "etl.py:12" alone. */
static bool has_line_name(const struct finder *finder, const struct site *site)
{
	struct slice file = catalog_name(finder->functions->cat, site->file);
	SCOPED(buf) name = { 0 };

	site_describe(finder->functions, site, &name);
	if (take_name(finder, &name))
		return true;
	site_describe_fully(finder->functions, site, &name);
	if (take_name(finder, &name))
		return true;
	buf_printf(&name, "%s:%u", file.ptr, site->line);
	return has_name(finder, buf_slice(&name)) ||
	       has_name(finder, slice_basename(buf_slice(&name)));
}

/* A program "app" or a Go package "main" is left out, as it would hide the function of that name.
 */
static bool has_module_name(struct finder *finder, site_id id)
{
	const struct catalog *cat = finder->functions->cat;
	const struct site *site = functions_site(finder->functions, id);
	struct slice module = catalog_name(cat, module_of(finder->functions, site));
	bool is_plain_word = !strpbrk(module.ptr, "./[-");
	/* What `top --by binary` calls code that has none. */
	AUTO_FREE char *kind = xasprintf(
		"[%s]", code_styles[finder->functions->list.items[site->function].kind].name);

	return (!site->dso && has_name(finder, slice_of(kind))) ||
	       has_name(finder, catalog_name(cat, site->file)) ||
	       has_name(finder, catalog_name(cat, catalog_dso(cat, site->dso)->path)) ||
	       has_name(finder, catalog_name(cat, module_class_of(finder->functions, site))) ||
	       (has_name(finder, module) &&
		!(is_plain_word && own_site_owner(finder->own, id) == OWNER_USER));
}

static bool matches_in_part(const struct finder *finder, const struct site *site)
{
	struct slice name = functions_name(finder->functions, site->function);
	struct slice symbol = catalog_name(finder->functions->cat, site->symbol);
	SCOPED(buf) line = { 0 };

	site_describe_fully(finder->functions, site, &line);
	vec_for_each(&finder->patterns.list, pattern) {
		bool is_qualified =
			slice_find(pattern->text, ':') || slice_find(pattern->text, '[');

		if (symbol.len ? pattern_match(pattern, symbol)
			       : pattern->regex && pattern_match(pattern, SLICE("[unknown]")))
			return true;
		if (is_qualified && pattern_match(pattern, name))
			return true;
		if (pattern->is_shortened && slice_search(buf_slice(&line), pattern->text))
			return true;
	}
	return false;
}

/* "sort" of V8's "sort /srv/a.js:3:14". */
static bool has_script_name(const struct finder *finder, const struct site *site)
{
	struct slice rest = functions_name(finder->functions, site->function), name;

	return finder->functions->list.items[site->function].kind == CODE_JIT && site->file &&
	       slice_split(&rest, ' ', &name) && has_name(finder, name);
}

static enum match try_frame(struct finder *finder, frame_id frame)
{
	struct functions *functions = finder->functions;
	site_id id = functions_frame_site(functions, frame);
	const struct site *site = functions_site(functions, id);

	if (has_name(finder, catalog_name(functions->cat, site->symbol)) ||
	    has_name(finder, functions_name(functions, site->function)) ||
	    has_script_name(finder, site))
		return MATCH_WHOLE;
	if (finder->has_punctuation &&
	    (has_folded_name(finder, catalog_frame(functions->cat, frame)) ||
	     (site->file && has_line_name(finder, site))))
		return MATCH_WHOLE;
	if (has_module_name(finder, id))
		return MATCH_MODULE;
	return matches_in_part(finder, site) ? MATCH_PART : MATCH_NONE;
}

/* Frames with a symbol differ from the others of their site only in address, and in being inlined.
 */
static enum match match_of(struct finder *finder, frame_id id)
{
	const struct frame *frame = catalog_frame(finder->functions->cat, id);
	size_t site = functions_frame_site(finder->functions, id);
	uint8_t *known = frame->symbol ? vec_at(&finder->by_site,
						2 * site + !!(frame->flags & FRAME_INLINED))
				       : vec_at(&finder->by_frame, id);

	if (*known == MATCH_UNTRIED)
		*known = (uint8_t)try_frame(finder, id);
	return (enum match) * known;
}

void finder_prefer_whole_names(struct finder *finder)
{
	for (frame_id frame = 0; frame < intern_count(&finder->functions->cat->frames); frame++)
		finder->least = (uint8_t)MAX(finder->least, match_of(finder, frame));
}

bool finder_finds_frame(struct finder *finder, frame_id frame)
{
	return finder->patterns.list.len && match_of(finder, frame) >= finder->least;
}

bool finder_finds_unowned(struct finder *finder, struct stack stack)
{
	return finder->wants_no_own_code && own_depth(finder->own, stack, OWNER_USER) == 0 &&
	       !starts_with_marker(finder->functions->cat, stack);
}

bool finder_finds_stack(struct finder *finder, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++)
		if (finder_finds_frame(finder, stack.frames[i]))
			return true;
	return finder_finds_unowned(finder, stack);
}
