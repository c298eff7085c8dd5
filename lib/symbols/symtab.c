#include "symbols/symtab.h"

#include "symbols/demangle.h"

void symtab_fini(struct symtab *tab)
{
	spans_fini(&tab->spans);
	vec_fini(&tab->symbols);
	arena_fini(&tab->names);
	*tab = (struct symtab){ 0 };
}

/*
 * As in perf's symbols__fixup_end(), only the last of several unsized aliases gets a size. One that
 * lies in a sized symbol is a label within that function, and gets none.
 */
void symtab_finish(struct symtab *tab)
{
	uint64_t sized_end = 0;

	spans_sort(&tab->spans);
	for (size_t i = 0; i < tab->spans.list.len; i++) {
		struct span *span = &tab->spans.list.items[i];
		bool is_last = i + 1 == tab->spans.list.len;
		uint64_t room = is_last ? UINT64_MAX : span[1].start - span->start;

		if (!tab->symbols.items[span->item].is_unsized)
			sized_end = MAX(sized_end, span->start + span->size);
		else
			span->size = span->start < sized_end ? 0 : (uint32_t)MIN(span->size, room);
	}
	spans_finish(&tab->spans);
}

static const char *plain_name(struct symtab *tab, struct symbol *symbol)
{
	if (symbol->is_mangled && symbol->name[0] == '_') {
		SCOPED(buf) name = { 0 };

		demangle(symbol->name, DEMANGLE_FULL, &name);
		symbol->name = arena_copy(&tab->names, buf_slice(&name)).ptr;
	}
	symbol->is_mangled = false;
	return symbol->name;
}

/* perf's choose_best_symbol(), where @first comes first in the file and wins a tie. */
static bool is_preferred(struct symtab *tab, struct symbol *first, struct symbol *second)
{
	if (first->binding != second->binding)
		return first->binding > second->binding;

	const char *a = plain_name(tab, first), *b = plain_name(tab, second);

	if (strspn(a, "_") != strspn(b, "_"))
		return strspn(a, "_") < strspn(b, "_");
	return strlen(a) >= strlen(b);
}

const struct symbol *symtab_find(struct symtab *tab, uint64_t address, uint64_t *start)
{
	const struct span *span = spans_find(&tab->spans, address);

	if (!span)
		return NULL;

	struct symbol *best = &tab->symbols.items[span->item];

	*start = span->start;
	while ((span = spans_find_next(&tab->spans, span, address)) && span->start == *start)
		if (is_preferred(tab, &tab->symbols.items[span->item], best))
			best = &tab->symbols.items[span->item];
	plain_name(tab, best);
	return best;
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
