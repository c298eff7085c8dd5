/* elf_file.h - one ELF file, open in libelf. It is for one thread at a time. */
#pragma once

#include <gelf.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/output.h"
#include "symbols/build_id.h"

struct elf_segment {
	uint64_t file_off, size, vaddr;
};

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	struct build_id build_id;
	VEC(struct elf_segment) segments; /* the loaded ones */
	struct buf bytes;		  /* unless the file is mapped */
	struct arena decompressed;
};

/* Each returns NULL for what is not ELF. @fd may be closed afterwards; @bytes is taken over. */
struct elf_file *elf_file_from_fd(int fd);
struct elf_file *elf_file_from_memory(struct buf *bytes);

/* The same for an ELF file inside xz data. */
struct elf_file *elf_file_from_xz(struct slice packed);

void elf_file_free(struct elf_file *file);
DEFINE_AUTO(elf_file)

/* Gives back the pages that have been read. They return if read again. @file may be NULL. */
void elf_file_release_pages(const struct elf_file *file);

struct elf_section {
	Elf_Scn *scn;
	GElf_Shdr header;
	const char *name; /* "" if it has none */
};

/* Each section in turn. @section starts zeroed. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);

/* The section called @name, unless it is missing or has no bytes in this file. */
bool elf_file_find_section(const struct elf_file *file, const char *name,
			   struct elf_section *section);

/* @file may be NULL. */
bool elf_file_has_section(const struct elf_file *file, const char *name);

/* Borrowed from the file, and empty if they cannot be read. */
struct slice elf_section_bytes(Elf_Scn *scn);

/* From now on libelf gives the compressed sections as they were before, unless they are damaged. */
void elf_file_decompress(struct elf_file *file);

/* Whether the file is shorter than its header says. */
bool elf_file_is_cut(const struct elf_file *file);

bool elf_file_vaddr(const struct elf_file *file, uint64_t file_off, uint64_t *vaddr);

/* Writes a copy without the code, the data and whatever else naming and unwinding do not read. */
bool elf_file_write_slim(const struct elf_file *file, struct output *out, struct error *err);
