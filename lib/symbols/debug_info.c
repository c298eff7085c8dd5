#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "symbols/line_table.h"

#define MAX_NESTING 512

/* A call that was inlined. */
struct call {
	Dwarf_Die die;
	uint32_t depth;	 /* 1 if the function itself makes it */
	uint32_t caller; /* otherwise, an index */
};

struct function {
	Dwarf_Die die;
	struct calls {
		VEC(struct call) list;
		struct ranges code; /* of indexes into @list */
	} * calls;		    /* NULL until an address falls in it */
};

struct unit {
	Dwarf_Die die;
	struct unit_index {
		VEC(struct function) functions;
		struct ranges code; /* of indexes into @functions */
		struct line_table lines;
		bool is_c; /* or assembly: its names are plain, and its functions do not nest */
	} * index;	   /* likewise */
};

struct debug_info {
	Dwarf *dwarf, *shared;
	struct line_sections sections;
	VEC(struct unit) units;
	struct ranges code; /* of indexes into @units */
	struct arena arena;
};

/* Says whether @die has any code. The linker moves what it discards to address 0 or 1. */
static bool add_ranges(Dwarf_Die *die, struct ranges *ranges, size_t item)
{
	size_t before = ranges->list.len;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			ranges_add(ranges, start, end - start, item);
	return ranges->list.len > before;
}

/* .debug_aranges would be quicker, but clang does not write it. */
static void index_units(struct debug_info *info)
{
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;

	while (!dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &die, NULL))
		if (die.addr && add_ranges(&die, &info->code, info->units.len))
			vec_push(&info->units, (struct unit){ .die = die });
	ranges_finish(&info->code);
}

static struct slice section_bytes(const struct elf_file *file, const char *name)
{
	struct elf_section section;

	return elf_file_find_section(file, name, &section) ? elf_section_bytes(section.scn)
							   : SLICE("");
}

/* These are large and of no use here, so they need not be decompressed. */
static void hide_variables(const struct elf_file *file)
{
	static const char *const names[] = { ".debug_loc", ".debug_loclists", ".debug_macro" };
	struct elf_section section;

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (elf_file_find_section(file, names[i], &section)) {
			section.header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section.scn, &section.header);
		}
	}
}

struct debug_info *debug_info_new(struct elf_file *file)
{
	hide_variables(file);
	elf_file_decompress(file);

	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

	if (!dwarf)
		return NULL;

	struct debug_info *info = xcalloc(1, sizeof(*info));

	info->dwarf = dwarf;
	info->sections = (struct line_sections){ section_bytes(file, ".debug_line"),
						 section_bytes(file, ".debug_line_str"),
						 section_bytes(file, ".debug_str") };
	index_units(info);
	return info;
}

static void unit_index_fini(struct unit_index *index)
{
	vec_for_each(&index->functions, function) {
		if (function->calls) {
			vec_fini(&function->calls->list);
			ranges_fini(&function->calls->code);
		}
	}
	vec_fini(&index->functions);
	ranges_fini(&index->code);
	line_table_fini(&index->lines);
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	vec_for_each(&info->units, unit)
		if (unit->index)
			unit_index_fini(unit->index);
	vec_fini(&info->units);
	ranges_fini(&info->code);
	arena_fini(&info->arena);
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

bool debug_info_set_shared(struct debug_info *info, struct elf_file *shared)
{
	elf_file_decompress(shared);
	info->shared = dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL);
	dwarf_setalt(info->dwarf, info->shared);
	return info->shared;
}

static bool is_block(int tag)
{
	return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

/* GCC puts a lambda in the function that has it, and rustc a method in its type. */
static bool may_hold_functions(int tag)
{
	return is_block(tag) || tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
	       tag == DW_TAG_module || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

static void index_functions(struct unit_index *index, Dwarf_Die *parent, unsigned nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram &&
		    add_ranges(&die, &index->code, index->functions.len))
			vec_push(&index->functions, (struct function){ .die = die });
		if (!index->is_c && may_hold_functions(tag))
			index_functions(index, &die, nesting + 1);
	} while (!dwarf_siblingof(&die, &die));
}

static bool read_number(Dwarf_Die *die, unsigned name, Dwarf_Word *value)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr(die, name, &attribute), value);
}

static struct unit_index *index_unit(struct debug_info *info, Dwarf_Die *unit)
{
	struct unit_index *index = arena_alloc(&info->arena, sizeof(*index));
	int language = dwarf_srclang(unit);
	Dwarf_Attribute attribute;
	Dwarf_Word lines_at;

	*index = (struct unit_index){ .is_c = language == DW_LANG_C89 || language == DW_LANG_C ||
					      language == DW_LANG_C99 || language == DW_LANG_C11 ||
					      language == DW_LANG_Mips_Assembler };
	index_functions(index, unit, 0);
	ranges_finish(&index->code);
	if (read_number(unit, DW_AT_stmt_list, &lines_at))
		line_table_init(&index->lines, &info->sections, lines_at,
				dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)));
	return index;
}

/* @call has the depth and caller for the calls among the children of @parent. */
static void index_calls(struct calls *calls, Dwarf_Die *parent, struct call call, unsigned nesting)
{
	if (nesting > MAX_NESTING || dwarf_child(parent, &call.die))
		return;
	do {
		int tag = dwarf_tag(&call.die);

		if (tag == DW_TAG_inlined_subroutine) {
			struct call inner = { .depth = call.depth + 1,
					      .caller = (uint32_t)calls->list.len };

			add_ranges(&call.die, &calls->code, calls->list.len);
			vec_push(&calls->list, call);
			index_calls(calls, &call.die, inner, nesting + 1);
		} else if (is_block(tag)) {
			index_calls(calls, &call.die, call, nesting + 1);
		}
	} while (!dwarf_siblingof(&call.die, &call.die));
}

static struct call *innermost_call(struct debug_info *info, struct function *function,
				   uint64_t vaddr)
{
	struct calls *calls = function->calls;
	struct call *deepest = NULL;

	if (!calls) {
		calls = function->calls = arena_alloc(&info->arena, sizeof(*calls));
		*calls = (struct calls){ 0 };
		index_calls(calls, &function->die, (struct call){ .depth = 1 }, 0);
		ranges_finish(&calls->code);
	}
	for (const struct address_range *range = ranges_find(&calls->code, vaddr); range;
	     range = ranges_find_next(&calls->code, range, vaddr))
		if (!deepest || calls->list.items[range->item].depth > deepest->depth)
			deepest = &calls->list.items[range->item];
	return deepest;
}

static const char *linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute name;

	return dwarf_formstring(
		dwarf_attr_integrate(die, DW_AT_linkage_name, &name)
			?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &name));
}

static struct source_frame frame_at(struct debug_info *info, struct unit_index *index,
				    uint64_t file, uint64_t line)
{
	return (struct source_frame){
		.file = line ? line_table_path(&index->lines, file, &info->arena) : NULL,
		.line = (uint32_t)line,
	};
}

/* frames[0] has the line at @vaddr, which goes to the innermost call. Callers get their own. */
static size_t add_calls(struct debug_info *info, struct unit_index *index,
			struct function *function, uint64_t vaddr, struct source_frame *frames,
			size_t max)
{
	struct call *call = innermost_call(info, function, vaddr);
	size_t count = call ? MIN(call->depth + 1, max) : 1;

	for (; call; call = call->depth > 1 ? &function->calls->list.items[call->caller] : NULL) {
		Dwarf_Word file, line;
		bool has_site = read_number(&call->die, DW_AT_call_file, &file) &&
				read_number(&call->die, DW_AT_call_line, &line);

		frames[0].name = linkage_name(&call->die) ?: dwarf_diename(&call->die);
		if (call->depth < max)
			frames[call->depth] = frames[0];
		frames[0] =
			has_site ? frame_at(info, index, file, line) : (struct source_frame){ 0 };
	}
	/* Outside C a plain name lacks its class or module, and the symbol says more. */
	frames[0].name = linkage_name(&function->die)
				 ?: index->is_c ? dwarf_diename(&function->die)
						: NULL;
	return count;
}

size_t debug_info_find(struct debug_info *info, uint64_t vaddr, struct source_frame *frames,
		       size_t max)
{
	const struct address_range *range = ranges_find(&info->code, vaddr);

	frames[0] = (struct source_frame){ 0 };
	if (!range)
		return 1;

	struct unit *unit = &info->units.items[range->item];

	if (!unit->index)
		unit->index = index_unit(info, &unit->die);

	struct unit_index *index = unit->index;
	struct line_position position = line_table_find(&index->lines, vaddr);

	frames[0] = frame_at(info, index, position.file, position.line);
	range = ranges_find(&index->code, vaddr);
	return range ? add_calls(info, index, &index->functions.items[range->item], vaddr, frames,
				 max)
		     : 1;
}
