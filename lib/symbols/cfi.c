#include "symbols/cfi.h"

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
