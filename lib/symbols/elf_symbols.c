#include "symbols/elf_symbols.h"

bool elf_symbols_init(struct elf_symbols *symbols, const struct elf_file *file, Elf_Scn *scn)
{
	GElf_Shdr header;

	if (!gelf_getshdr(scn, &header))
		return false;
	symbols->entries = elf_getdata(scn, NULL);
	symbols->names = elf_section_bytes(elf_getscn(file->elf, header.sh_link));
	/* A NUL at the end makes every offset a whole string, without a look at any of them. */
	return symbols->entries && slice_ends_with(symbols->names, SLICE("\0"));
}

const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *sym)
{
	if (index > INT32_MAX || !gelf_getsym(symbols->entries, (int)index, sym) || !sym->st_name ||
	    sym->st_name >= symbols->names.len)
		return NULL;
	return symbols->names.ptr + sym->st_name;
}

/* Where a section's symbols may lie. */
struct extent {
	uint64_t start, size;
	bool is_code;
};

struct extents {
	VEC(struct extent) list; /* by section index */
};

static void read_extents(const struct elf_file *file, struct extents *extents)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);) {
		const GElf_Shdr *header = &section.header;

		/* Only the kernel knows where it put a module's other sections. */
		if (file->header.e_type == ET_REL && strcmp(section.name, ".text"))
			continue;
		if (header->sh_flags & SHF_ALLOC)
			*vec_at(&extents->list, elf_ndxscn(section.scn)) =
				(struct extent){ header->sh_addr, header->sh_size,
						 header->sh_flags & SHF_EXECINSTR };
	}
}

/* What perf's dso__load_sym() keeps: functions, objects, and the visible labels of assembly. */
static bool is_wanted(const GElf_Sym *sym, const struct extent *extent)
{
	switch (GELF_ST_TYPE(sym->st_info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
	case STT_OBJECT:
		return true;
	case STT_NOTYPE:
		return extent->is_code && GELF_ST_VISIBILITY(sym->st_other) != STV_HIDDEN &&
		       GELF_ST_VISIBILITY(sym->st_other) != STV_INTERNAL;
	default:
		return false;
	}
}

static enum symbol_binding binding_of(const GElf_Sym *sym)
{
	if (GELF_ST_BIND(sym->st_info) == STB_WEAK)
		return SYMBOL_WEAK;
	return GELF_ST_BIND(sym->st_info) == STB_GLOBAL ? SYMBOL_GLOBAL : SYMBOL_LOCAL;
}

static void add_symbol(const struct elf_file *file, const GElf_Sym *sym, const char *name,
		       const struct extent *extent, struct symtab *tab)
{
	uint64_t start = sym->st_value;

	/* ARM marks runs of code and data with labels such as "$x", and Thumb code with bit 0. */
	if (GELF_ST_TYPE(sym->st_info) == STT_NOTYPE && name[0] == '$')
		return;
	if (file->header.e_machine == EM_ARM && GELF_ST_TYPE(sym->st_info) == STT_FUNC)
		start &= ~UINT64_C(1);
	if (start - extent->start >= extent->size)
		return;

	/* perf lets an unsized symbol run on past its section, and so misnames what follows. */
	uint64_t room = extent->size - (start - extent->start);

	symtab_add(tab, start, sym->st_size ? MIN(sym->st_size, room) : room,
		   (struct symbol){ .name = name,
				    .binding = binding_of(sym),
				    .is_unsized = !sym->st_size,
				    .is_mangled = true });
}

bool elf_symbols_add(const struct elf_file *file, const char *name, struct symtab *tab)
{
	struct extents extents = { 0 };
	struct elf_symbols symbols;
	struct elf_section section;

	if (!elf_file_find_section(file, name, &section))
		return true;
	if (!elf_symbols_init(&symbols, file, section.scn))
		return false;

	size_t count = symbols.entries->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);

	read_extents(file, &extents);
	vec_reserve(&tab->symbols, tab->symbols.len + count);
	vec_reserve(&tab->ranges.list, tab->symbols.len + count);
	for (size_t i = 0; i < count; i++) {
		GElf_Sym sym;
		const char *sym_name = elf_symbols_get(&symbols, i, &sym);

		if (sym_name && sym.st_shndx < MIN(extents.list.len, SHN_LORESERVE) &&
		    is_wanted(&sym, &extents.list.items[sym.st_shndx]))
			add_symbol(file, &sym, sym_name, &extents.list.items[sym.st_shndx], tab);
	}
	vec_fini(&extents.list);
	return true;
}
