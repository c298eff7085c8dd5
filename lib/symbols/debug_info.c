#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "symbols/spans.h"

#define MAX_NESTING 512

/* A function, or a call that was inlined. */
struct scope {
	Dwarf_Die die;
	uint32_t parent; /* an index, unless @depth is 0 */
	uint32_t depth;
};

struct unit {
	Dwarf_Die die;
	bool is_indexed;
	VEC(struct scope) scopes;
	struct spans code; /* of indexes into @scopes */
};

struct debug_info {
	Dwarf *dwarf, *shared;
	VEC(struct unit) units;
	struct spans code; /* of indexes into @units */
	bool is_indexed;
};

struct debug_info *debug_info_new(const struct elf_file *file)
{
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

	if (!dwarf)
		return NULL;

	struct debug_info *info = xcalloc(1, sizeof(*info));

	info->dwarf = dwarf;
	return info;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	vec_for_each(&info->units, unit) {
		vec_fini(&unit->scopes);
		spans_fini(&unit->code);
	}
	vec_fini(&info->units);
	spans_fini(&info->code);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	free(info);
}

const char *debug_info_shared_path(const struct debug_info *info, struct build_id *id)
{
	const char *path;
	const void *bytes;
	ssize_t len = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &bytes);

	if (len <= 0)
		return NULL;
	*id = build_id_from_bytes((struct slice){ bytes, (size_t)len });
	return path;
}

bool debug_info_set_shared(struct debug_info *info, const struct elf_file *shared)
{
	info->shared = dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL);
	dwarf_setalt(info->dwarf, info->shared);
	return info->shared;
}

/* Says whether @die has any code. The linker moves what it discards to address 0 or 1. */
static bool add_ranges(Dwarf_Die *die, struct spans *spans, size_t item)
{
	size_t before = spans->list.len;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			spans_add(spans, start, end - start, item);
	return spans->list.len > before;
}

/* .debug_aranges would be quicker, but clang does not write it. */
static void index_units(struct debug_info *info)
{
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;

	while (!dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &die, NULL))
		if (die.addr && add_ranges(&die, &info->code, info->units.len))
			vec_push(&info->units, (struct unit){ .die = die });
	spans_finish(&info->code);
	info->is_indexed = true;
}

static bool may_hold_code(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type: /* Rust's have methods */
		return true;
	default:
		return false;
	}
}

/* @next is where an inlined call among the children of @parent would go. */
static void index_children(struct unit *unit, Dwarf_Die *parent, struct scope next,
			   unsigned nesting)
{
	if (nesting > MAX_NESTING || dwarf_child(parent, &next.die))
		return;
	do {
		int tag = dwarf_tag(&next.die);
		struct scope scope = next, inner = next;

		if (tag == DW_TAG_subprogram)
			scope.depth = 0;
		if (tag == DW_TAG_subprogram || (tag == DW_TAG_inlined_subroutine && next.depth)) {
			/* An inlined call may have no code but that of the calls inside it. */
			bool has_code = add_ranges(&next.die, &unit->code, unit->scopes.len);

			inner.parent = (uint32_t)unit->scopes.len;
			inner.depth = has_code || scope.depth ? scope.depth + 1 : 0;
			if (inner.depth)
				vec_push(&unit->scopes, scope);
		}
		if (may_hold_code(tag))
			index_children(unit, &next.die, inner, nesting + 1);
	} while (!dwarf_siblingof(&next.die, &next.die));
}

static struct scope *innermost_scope(struct unit *unit, uint64_t vaddr)
{
	struct scope *deepest = NULL;

	if (!unit->is_indexed) {
		index_children(unit, &unit->die, (struct scope){ 0 }, 0);
		spans_finish(&unit->code);
		unit->is_indexed = true;
	}
	for (const struct span *span = spans_find(&unit->code, vaddr); span;
	     span = spans_find_next(&unit->code, span, vaddr))
		if (!deepest || unit->scopes.items[span->item].depth > deepest->depth)
			deepest = &unit->scopes.items[span->item];
	return deepest;
}

static const char *linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute name;

	return dwarf_formstring(
		dwarf_attr_integrate(die, DW_AT_linkage_name, &name)
			?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &name));
}

/* Outside C and assembly a plain name lacks its class or module, and the symbol says more. */
static const char *outer_name(struct unit *unit, Dwarf_Die *die)
{
	switch (dwarf_srclang(&unit->die)) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_Mips_Assembler:
		return linkage_name(die) ?: dwarf_diename(die);
	default:
		return linkage_name(die);
	}
}

static struct source_frame line_at(struct unit *unit, uint64_t vaddr)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, vaddr);
	int line;

	if (!row || dwarf_lineno(row, &line))
		return (struct source_frame){ 0 };
	return (struct source_frame){ .file = dwarf_linesrc(row, NULL, NULL),
				      .line = (uint32_t)line };
}

static struct source_frame call_site(struct unit *unit, Dwarf_Die *call)
{
	struct source_frame site = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word value;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &value) &&
	    !dwarf_getsrcfiles(&unit->die, &files, NULL))
		site.file = dwarf_filesrc(files, value, NULL, NULL);
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &value))
		site.line = (uint32_t)value;
	return site;
}

size_t debug_info_find(struct debug_info *info, uint64_t vaddr, struct source_frame *frames,
		       size_t max)
{
	if (!info->is_indexed)
		index_units(info);

	const struct span *span = spans_find(&info->code, vaddr);

	frames[0] = (struct source_frame){ 0 };
	if (!span)
		return 1;

	struct unit *unit = &info->units.items[span->item];
	struct scope *scope = innermost_scope(unit, vaddr);
	struct source_frame position = line_at(unit, vaddr);
	size_t count = scope ? MIN(scope->depth + 1, max) : 1;

	/* Each function is at the line where it calls the next. */
	for (; scope && scope->depth; scope = &unit->scopes.items[scope->parent]) {
		position.name = linkage_name(&scope->die) ?: dwarf_diename(&scope->die);
		if (scope->depth < max)
			frames[scope->depth] = position;
		position = call_site(unit, &scope->die);
	}
	position.name = scope ? outer_name(unit, &scope->die) : NULL;
	frames[0] = position;
	return count;
}
