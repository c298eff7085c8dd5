/*
 * elf_slim.c - a copy of an ELF file for a pack.
 *
 * Every section and program header stays, so that indexes, addresses and the original's file
 * offsets keep their meaning. A section that is not needed only loses its bytes.
 */
#include "symbols/elf_symbols.h"

static bool is_needed(const struct elf_section *section)
{
	static const char *const prefixes[] = {
		".eh_frame",	   ".plt",	    ".gnu_debug",    ".note.gnu.build-id",
		".notes",	   ".debug_abbrev", ".debug_addr",   ".debug_frame",
		".debug_info",	   ".debug_line",   ".debug_ranges", ".debug_str",
		".debug_rnglists", ".zdebug_",	    ".rela.plt",     ".rel.plt",
		".rela.dyn",	   GO_TABLE,	    GO_TABLE_OF_PIE,
	};
	uint32_t type = section->header.sh_type;

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (slice_starts_with(slice_of(section->name), slice_of(prefixes[i])))
			return true;
	return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB ||
	       type == SHT_SYMTAB_SHNDX;
}

static bool copy_section(Elf *copy, const struct elf_section *section)
{
	Elf_Scn *scn = elf_newscn(copy);
	Elf_Data *data = elf_newdata(scn);
	GElf_Shdr header = section->header;
	struct slice bytes = is_needed(section) ? elf_section_bytes(section->scn) : SLICE("");

	if (!data)
		return false;
	data->d_align = 8;
	header.sh_addralign = header.sh_type == SHT_NOTE ? 4 : 8;
	if (bytes.len) {
		data->d_align = header.sh_addralign;
		data->d_buf = (void *)bytes.ptr;
		data->d_size = bytes.len;
	} else {
		header.sh_type = SHT_NOBITS;
		header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		header.sh_addralign = 8;
		data->d_size = header.sh_size;
	}
	return gelf_update_shdr(scn, &header);
}

static bool copy_headers(Elf *copy, const struct elf_file *file)
{
	GElf_Ehdr header = file->header;
	GElf_Phdr segment;
	size_t count = 0;

	while (gelf_getphdr(file->elf, (int)count, &segment))
		count++;
	header.e_version = header.e_ident[EI_VERSION] = EV_CURRENT;
	if (!gelf_newehdr(copy, gelf_getclass(file->elf)) || !gelf_update_ehdr(copy, &header) ||
	    (count && !gelf_newphdr(copy, count)))
		return false;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (!gelf_update_phdr(copy, i, &segment))
			return false;
	return true;
}

static bool write_sections(const struct elf_file *file, int fd)
{
	Elf *copy = elf_begin(fd, ELF_C_WRITE, NULL);
	bool ok = copy && copy_headers(copy, file);

	for (struct elf_section section = { 0 }; ok && elf_file_next_section(file, &section);)
		ok = copy_section(copy, &section);
	ok = ok && elf_flagelf(copy, ELF_C_SET, ELF_F_PERMISSIVE) &&
	     elf_update(copy, ELF_C_WRITE) >= 0;
	elf_end(copy);
	return ok;
}

bool elf_file_write_slim(const struct elf_file *file, struct output *out, struct error *err)
{
	struct slice whole = { 0 };

	if (elf_nextscn(file->elf, NULL) && file->header.e_shstrndx != SHN_XINDEX &&
	    write_sections(file, out->fd))
		return output_finish(out, err);

	/* Without sound section headers there is no telling what is needed. */
	if (ftruncate(out->fd, 0) || lseek(out->fd, 0, SEEK_SET))
		return error_errno(err, "%s", out->path);
	whole.ptr = elf_rawfile(file->elf, &whole.len);
	output_add(out, whole);
	return output_finish(out, err);
}
