/*
 * symtab.h - symbols by address, with perf's rules for sizes and aliases. Zeroed is empty.
 *
 * A name is not read until an address falls in its symbol, so most of a large string table is
 * never paged in, let alone demangled.
 */
#pragma once

#include "base/arena.h"
#include "symbols/ranges.h"

/* From the least wanted among aliases to the most. */
enum __attribute__((packed)) symbol_binding { SYMBOL_WEAK, SYMBOL_LOCAL, SYMBOL_GLOBAL };

struct symbol {
	const char *name;
	uint64_t catalog_generation; /* for whoever keeps @name_id, or 0 */
	uint32_t name_id;
	enum symbol_binding binding;
	bool is_unsized; /* it ends at the next symbol, and its size is only a limit */
	bool is_mangled; /* or may be */
};

struct symtab {
	struct ranges ranges; /* of indexes into @symbols */
	VEC(struct symbol) symbols;
	struct arena names; /* for those that have no other home */
};

void symtab_fini(struct symtab *tab);

/* The name must outlive @tab. */
static inline void symtab_add(struct symtab *tab, uint64_t start, uint64_t size,
			      struct symbol symbol)
{
	ranges_add(&tab->ranges, start, size, tab->symbols.len);
	vec_push(&tab->symbols, symbol);
}

/* Call it once, after the last symtab_add() and before the first symtab_find(). */
void symtab_finish(struct symtab *tab);

/* The symbol that covers @address, its name demangled, or NULL. Borrowed until symtab_fini(). */
struct symbol *symtab_find(struct symtab *tab, uint64_t address, uint64_t *start);

/* Where the symbol called @name starts. It reads every name. */
bool symtab_find_name(const struct symtab *tab, struct slice name, uint64_t *start);
