#include "symbols/symtab.h"

#include "symbols/demangle.h"

void symtab_fini(struct symtab *tab)
{
	ranges_fini(&tab->ranges);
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

	ranges_sort(&tab->ranges);
	for (size_t i = 0; i < tab->ranges.list.len; i++) {
		struct address_range *range = &tab->ranges.list.items[i];
		bool is_last = i + 1 == tab->ranges.list.len;
		uint64_t room = is_last ? UINT64_MAX : range[1].start - range->start;

		if (!tab->symbols.items[range->item].is_unsized)
			sized_end = MAX(sized_end, range->start + range->size);
		else
			range->size =
				range->start < sized_end ? 0 : (uint32_t)MIN(range->size, room);
	}
	ranges_finish(&tab->ranges);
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

struct symbol *symtab_find(struct symtab *tab, uint64_t address, uint64_t *start)
{
	const struct address_range *range = ranges_find(&tab->ranges, address);

	if (!range)
		return NULL;

	struct symbol *best = &tab->symbols.items[range->item];

	*start = range->start;
	while ((range = ranges_find_next(&tab->ranges, range, address)) && range->start == *start)
		if (is_preferred(tab, &tab->symbols.items[range->item], best))
			best = &tab->symbols.items[range->item];
	plain_name(tab, best);
	return best;
}

bool symtab_find_name(const struct symtab *tab, struct slice name, uint64_t *start)
{
	vec_for_each(&tab->ranges.list, range) {
		if (slice_equal(slice_of(tab->symbols.items[range->item].name), name)) {
			*start = range->start;
			return true;
		}
	}
	return false;
}
