/*
 * plt.c - names for the stubs that call into other binaries.
 *
 * On x86-64 each stub is decoded to find the GOT slot that it jumps through, since the linkers
 * order and lay out .plt, .plt.sec and .plt.got in many ways. Elsewhere the stubs are taken to
 * follow the order of their relocations.
 */
#include "base/map.h"
#include "symbols/elf_symbols.h"

struct stub {
	uint64_t vaddr, size;
	uint64_t resolver; /* of an indirect function, which has no symbol in its relocation */
	const char *target;
};

struct plt {
	const struct elf_file *file;
	VEC(struct stub) stubs;
	struct map by_slot; /* the GOT address to an index into @stubs */
};

static void decode_stubs(struct plt *plt, const char *name, size_t usual_size)
{
	struct elf_section section;
	uint64_t slot;

	if (!elf_file_find_section(plt->file, name, &section))
		return;

	struct slice code = elf_section_bytes(section.scn);
	size_t size = section.header.sh_entsize == 16 ? 16 : usual_size;

	for (size_t at = 0; at + size <= code.len; at += size) {
		uint64_t vaddr = section.header.sh_addr + at;

		if (!plt_decode_x86_64(slice_head(slice_skip(code, at), size), vaddr, &slot))
			continue;
		*map_put(&plt->by_slot, slot) = plt->stubs.len;
		vec_push(&plt->stubs, (struct stub){ .vaddr = vaddr, .size = size });
	}
}

static void count_out_stubs(struct plt *plt)
{
	static const struct {
		unsigned machine, header_size, size;
	} layouts[] = { { EM_386, 16, 16 }, { EM_ARM, 20, 12 }, { EM_AARCH64, 32, 16 } };
	struct elf_section section;

	if (!elf_file_find_section(plt->file, ".plt", &section))
		return;
	for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
		uint64_t size = layouts[i].size, end = elf_section_bytes(section.scn).len;

		if (layouts[i].machine != plt->file->header.e_machine)
			continue;
		for (uint64_t at = layouts[i].header_size; at + size <= end; at += size)
			vec_push(&plt->stubs, (struct stub){ .vaddr = section.header.sh_addr + at,
							     .size = size });
	}
}

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *rela)
{
	GElf_Rel rel;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, rela);
	if (!gelf_getrel(data, index, &rel))
		return false;
	*rela = (GElf_Rela){ .r_offset = rel.r_offset, .r_info = rel.r_info };
	return true;
}

static void apply_relocations(struct plt *plt, const char *name, bool in_order)
{
	struct elf_symbols symbols = { 0 };
	struct elf_section section;
	GElf_Rela rela;
	GElf_Sym sym;

	if (!plt->stubs.len || !elf_file_find_section(plt->file, name, &section))
		return;

	Elf_Data *data = elf_getdata(section.scn, NULL);
	Elf_Scn *table = elf_getscn(plt->file->elf, section.header.sh_link);
	bool has_symbols = elf_symbols_init(&symbols, plt->file, table);

	if (!data || (in_order && section.header.sh_entsize * plt->stubs.len != data->d_size))
		return;
	for (int i = 0; get_relocation(data, i, &rela); i++) {
		uint64_t position = (uint64_t)i;
		const uint64_t *index =
			in_order ? &position : map_get(&plt->by_slot, rela.r_offset);

		if (!index || *index >= plt->stubs.len)
			continue;

		struct stub *stub = &plt->stubs.items[*index];

		if (!in_order && GELF_R_TYPE(rela.r_info) == R_X86_64_IRELATIVE)
			stub->resolver = (uint64_t)rela.r_addend;
		else if (has_symbols)
			stub->target = elf_symbols_get(&symbols, GELF_R_SYM(rela.r_info), &sym);
	}
}

static void add_stub(const struct stub *stub, struct symtab *functions, struct symtab *tab)
{
	SCOPED(buf) name = { 0 };
	uint64_t start;
	const struct symbol *indirect =
		stub->resolver ? symtab_find(functions, stub->resolver, &start) : NULL;
	const char *target = indirect && start == stub->resolver ? indirect->name : stub->target;

	if (!target)
		return;
	buf_printf(&name, "%s@plt", target);
	symtab_add(tab, stub->vaddr, stub->size,
		   (struct symbol){ .name = arena_copy(&tab->names, buf_slice(&name)).ptr,
				    .is_mangled = true });
}

void plt_add_symbols(const struct elf_file *file, struct symtab *functions, struct symtab *tab)
{
	struct plt plt = { .file = file };
	struct elf_section section;

	if (file->header.e_machine == EM_X86_64) {
		decode_stubs(&plt, ".plt", 16);
		decode_stubs(&plt, ".plt.sec", 16);
		decode_stubs(&plt, ".plt.got", 8);
		apply_relocations(&plt, ".rela.plt", false);
		apply_relocations(&plt, ".rela.dyn", false);
	} else {
		count_out_stubs(&plt);
		apply_relocations(&plt, ".rela.plt", true);
		apply_relocations(&plt, ".rel.plt", true);
	}
	/* What is not a named stub is the lazy binder's code. */
	if (elf_file_find_section(file, ".plt", &section))
		symtab_add(tab, section.header.sh_addr, section.header.sh_size,
			   (struct symbol){ .name = ".plt" });
	vec_for_each(&plt.stubs, stub)
		add_stub(stub, functions, tab);
	vec_fini(&plt.stubs);
	map_fini(&plt.by_slot);
}
