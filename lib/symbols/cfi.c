#include "symbols/cfi.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/map.h"
#include "symbols/elf_symbols.h"
#include "symbols/private.h"

static void load_cfi(struct binary *binary)
{
	if (elf_file_has_section(binary->image, ".eh_frame") || !binary->image->header.e_shoff)
		binary->eh_frame = dwarf_getcfi_elf(binary->image->elf);
	if (elf_file_has_section(binary->image, ".debug_frame"))
		binary->debug_frame = dwarf_begin_elf(binary->image->elf, DWARF_C_READ, NULL);
	else if (elf_file_has_section(binary->debug, ".debug_frame"))
		binary->debug_frame = dwarf_begin_elf(binary->debug->elf, DWARF_C_READ, NULL);
	binary->is_cfi_loaded = true;
}

static Dwarf_Frame *find_rules(struct binary *binary, uint64_t address)
{
	Dwarf_Frame *rules;
	uint64_t vaddr;

	if (!binary->image || binary->image->header.e_machine != EM_X86_64 ||
	    !binary_vaddr(binary, address, &vaddr))
		return NULL;
	if (!binary->is_cfi_loaded)
		load_cfi(binary);
	if (!dwarf_cfi_addrframe(binary->eh_frame, vaddr, &rules) ||
	    !dwarf_cfi_addrframe(dwarf_getcfi(binary->debug_frame), vaddr, &rules))
		return rules;
	return NULL;
}

bool cfi_visit(struct binary *binary, uint64_t address,
	       void (*visit)(Dwarf_Frame *rules, void *context), void *context)
{
	binary_lock(binary);

	AUTO_FREE Dwarf_Frame *rules = find_rules(binary, address);

	if (rules)
		visit(rules, context);
	binary->is_used = true;
	binary_unlock(binary);
	return rules;
}

bool cfi_go_frame_size(struct binary *binary, uint64_t address, uint32_t *size)
{
	uint64_t vaddr;

	binary_lock(binary);

	bool is_known = binary->image && binary->image->header.e_machine == EM_X86_64 &&
			binary_vaddr(binary, address, &vaddr) &&
			go_frame_size(binary->image, vaddr, size);

	binary_unlock(binary);
	return is_known;
}

bool cfi_is_in_plt(struct binary *binary, uint64_t address)
{
	struct elf_section section = { 0 };
	bool is_inside = false;
	uint64_t vaddr;

	binary_lock(binary);
	if (binary->image && binary_vaddr(binary, address, &vaddr))
		while (!is_inside && elf_file_next_section(binary->image, &section))
			is_inside = slice_starts_with(slice_of(section.name), SLICE(".plt")) &&
				    vaddr - section.header.sh_addr < section.header.sh_size;
	binary_unlock(binary);
	return is_inside;
}

/*
 * How a CIE's FDEs give their addresses, or DW_EH_PE_omit if that cannot be told. Compilers write
 * "zR", "zPLR" and "zRS", where the last byte of the data is R's.
 */
static uint8_t address_encoding(const Dwarf_CIE *cie)
{
	const char *letter = strchr(cie->augmentation, 'R');

	if (!letter || strpbrk(letter, "PL") || !cie->augmentation_data_size)
		return DW_EH_PE_omit;
	return cie->augmentation_data[cie->augmentation_data_size - 1];
}

static uint64_t read_field(struct cursor *cur, uint8_t encoding)
{
	if ((encoding & 0x0f) == DW_EH_PE_sdata4)
		return (uint64_t)(int32_t)cursor_u32(cur);
	return (encoding & 0x0f) == DW_EH_PE_udata4 ? cursor_u32(cur) : cursor_u64(cur);
}

static void add_fde(const Dwarf_FDE *fde, uint64_t vaddr, uint8_t encoding,
		    struct ranges *functions)
{
	struct cursor cur =
		cursor_over(slice_between((const char *)fde->start, (const char *)fde->end));
	uint64_t start = read_field(&cur, encoding);
	uint64_t size = read_field(&cur, encoding);

	switch (encoding) {
	case DW_EH_PE_pcrel | DW_EH_PE_sdata4:
	case DW_EH_PE_pcrel | DW_EH_PE_sdata8:
		start += vaddr;
		break;
	case DW_EH_PE_udata4:
		break;
	default:
		return;
	}
	if (cursor_ok(&cur))
		ranges_add(functions, start, size, 0);
}

/* A compiler writes an FDE for each function, and strip leaves them, as exceptions need them. */
void cfi_find_functions(const struct elf_file *file, struct ranges *functions)
{
	struct elf_section section;
	Elf_Data *data = elf_file_find_section(file, ".eh_frame", &section)
				 ? elf_rawdata(section.scn, NULL)
				 : NULL;
	SCOPED(map) encodings = { 0 }; /* by the offset of each CIE */
	Dwarf_CFI_Entry entry;

	if (!data || !data->d_buf || file->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return;
	for (Dwarf_Off at = 0, next;
	     !dwarf_next_cfi(file->header.e_ident, data, true, at, &next, &entry); at = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			*map_put(&encodings, at) = address_encoding(&entry.cie);
			continue;
		}

		uint64_t offset = (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);

		add_fde(&entry.fde, section.header.sh_addr + offset,
			(uint8_t)*map_put(&encodings, entry.fde.CIE_pointer), functions);
	}
}
