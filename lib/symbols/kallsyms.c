#include "symbols/kallsyms.h"

#include <inttypes.h>

#include "base/number.h"

/* The text gives no sizes. An address further than this from a symbol is not in it. */
#define MAX_SYMBOL_SIZE (256 << 10)

static bool is_same_module(struct slice a, struct slice b)
{
	if (a.len != b.len)
		return false;
	for (size_t i = 0; i < a.len; i++)
		if ((a.ptr[i] == '-' ? '_' : a.ptr[i]) != (b.ptr[i] == '-' ? '_' : b.ptr[i]))
			return false;
	return true;
}

/* Only code is wanted. */
static bool parse_type(struct slice type, enum symbol_binding *binding)
{
	if (type.len != 1 || !slice_find(SLICE("TtWw"), type.ptr[0]))
		return false;
	if (type.ptr[0] == 'W')
		*binding = SYMBOL_WEAK;
	else
		*binding = type.ptr[0] < 'a' ? SYMBOL_GLOBAL : SYMBOL_LOCAL;
	return true;
}

/* "ADDRESS TYPE NAME", then "\t[MODULE]" if it is in one. */
static void add_line(struct slice line, struct slice module, struct symtab *tab)
{
	struct symbol symbol = { .is_unsized = true, .is_mangled = true };
	struct slice digits, type, name;
	uint64_t address;

	if (!slice_split(&line, ' ', &digits) || !slice_split(&line, ' ', &type) ||
	    !slice_split(&line, '\t', &name))
		return;
	if (line.len &&
	    (!slice_strip_prefix(&line, SLICE("[")) || !slice_strip_suffix(&line, SLICE("]"))))
		return;
	if (!is_same_module(line, module) || !parse_type(type, &symbol.binding) || !name.len ||
	    name.ptr[0] == '$' || !number_parse_hex(digits, &address) || !address)
		return;
	symbol.name = arena_copy(&tab->names, name).ptr;
	symtab_add(tab, address, MAX_SYMBOL_SIZE, symbol);
}

void kallsyms_read(struct input *in, struct slice module, struct symtab *tab)
{
	struct slice line;

	for (enum line_state state; (state = input_line(in, &line)) != LINE_NONE;)
		if (state == LINE_WHOLE)
			add_line(line, module, tab);
}

void kallsyms_copy_modules(struct input *in, struct buf *to)
{
	for (struct slice line; input_line(in, &line) != LINE_NONE;)
		if (slice_ends_with(line, SLICE("]")))
			buf_printf(to, "%.*s\n", SLICE_ARGS(line));
}

void kallsyms_write(const struct symtab *tab, struct slice module, struct output *out)
{
	static const char types[] = {
		[SYMBOL_WEAK] = 'W', [SYMBOL_LOCAL] = 't', [SYMBOL_GLOBAL] = 'T'
	};

	vec_for_each(&tab->ranges.list, range) {
		const struct symbol *symbol = &tab->symbols.items[range->item];

		output_printf(out, "%016" PRIx64 " %c %s", range->start, types[symbol->binding],
			      symbol->name);
		if (module.len)
			output_printf(out, "\t[%.*s]", SLICE_ARGS(module));
		output_add_byte(out, '\n');
	}
}
