#include "symbols/symtab.h"

#include "symbols/demangle.h"

void symtab_fini(struct symtab *tab)
{
	spans_fini(&tab->spans);
	vec_fini(&tab->symbols);
	arena_fini(&tab->names);
	*tab = (struct symtab){ 0 };
}

/* As in perf's symbols__fixup_end(), only the last of several unsized aliases gets a size. */
void symtab_finish(struct symtab *tab)
{
	spans_sort(&tab->spans);
	for (size_t i = 1; i < tab->spans.list.len; i++) {
		struct span *next = &tab->spans.list.items[i], *span = next - 1;

		if (next->start - span->start < span->size &&
		    tab->symbols.items[span->item].is_unsized)
			span->size = (uint32_t)(next->start - span->start);
	}
	spans_finish(&tab->spans);
}

static void add_name(const struct symbol *symbol, struct buf *to)
{
	if (symbol->is_mangled)
		demangle(symbol->name, DEMANGLE_SHORT, to);
	else
		buf_add(to, slice_of(symbol->name));
}

/* perf's choose_best_symbol(), where @first comes first in the file and wins a tie. */
static bool is_preferred(const struct symbol *first, const struct symbol *second)
{
	if (first->binding != second->binding)
		return first->binding > second->binding;

	SCOPED(buf) first_name = { 0 };
	SCOPED(buf) second_name = { 0 };

	add_name(first, &first_name);
	add_name(second, &second_name);

	size_t first_underscores = strspn(buf_string(&first_name), "_");
	size_t second_underscores = strspn(buf_string(&second_name), "_");

	if (first_underscores != second_underscores)
		return first_underscores < second_underscores;
	return first_name.len >= second_name.len;
}

bool symtab_find(const struct symtab *tab, uint64_t address, struct buf *name, uint64_t *start)
{
	const struct span *span = spans_find(&tab->spans, address);

	if (!span)
		return false;

	const struct symbol *best = &tab->symbols.items[span->item];

	*start = span->start;
	while ((span = spans_find_next(&tab->spans, span, address)) && span->start == *start)
		if (is_preferred(&tab->symbols.items[span->item], best))
			best = &tab->symbols.items[span->item];
	add_name(best, name);
	return true;
}

bool symtab_find_name(const struct symtab *tab, struct slice name, uint64_t *start)
{
	vec_for_each(&tab->spans.list, span) {
		if (slice_equal(slice_of(tab->symbols.items[span->item].name), name)) {
			*start = span->start;
			return true;
		}
	}
	return false;
}
