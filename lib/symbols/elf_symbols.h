/* elf_symbols.h - the symbols of an ELF file. Their names are borrowed from it. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/* A symbol table's entries and their names. */
struct elf_symbols {
	Elf_Data *entries;
	struct slice names;
};

bool elf_symbols_init(struct elf_symbols *symbols, const struct elf_file *file, Elf_Scn *scn);

/* Fills @sym and returns its name, or NULL if there is no such entry or it has no name. */
const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *sym);

/*
 * Adds the symbols of the section called @name, ".symtab" or ".dynsym", if it is there. Of a
 * kernel module it adds those in .text, at their offsets. Fails if the section is damaged.
 */
bool elf_symbols_add(const struct elf_file *file, const char *name, struct symtab *tab);

#define GO_TABLE ".gopclntab"
#define GO_TABLE_OF_PIE ".data.rel.ro.gopclntab"

/* Adds the functions that a Go program lists for its own runtime, if @file is one. */
void go_symbols_add(const struct elf_file *file, struct symtab *tab);

/* How far below its return address such a function has the stack pointer at @vaddr, on x86-64. */
bool go_frame_size(const struct elf_file *file, uint64_t vaddr, uint32_t *size);

/* Adds "NAME@plt" for each stub that calls into another binary. @functions has its own. */
void plt_add_symbols(const struct elf_file *file, struct symtab *functions, struct symtab *tab);

/* The GOT slot that the stub @code at @vaddr jumps through. Fails if it is no such stub. */
bool plt_decode_x86_64(struct slice code, uint64_t vaddr, uint64_t *slot);
