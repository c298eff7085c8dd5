/*
 * target.h - the memory and the code of a running process, read from outside it.
 *
 * Reading needs the permission that ptrace does, but neither attaches nor stops anything. The
 * binaries are opened only for their unwind rules: names are looked up after the recording.
 */
#pragma once

#include <elfutils/libdw.h>
#include <sys/types.h>

#include "base/map.h"
#include "guest/hotspot_layout.h"
#include "stream/catalog.h"
#include "symbols/elf_file.h"

/* What a CPython binary exports, as virtual addresses in its file. */
struct python_symbols {
	int minor; /* 0 unless its frames can be read */
	uint64_t runtime, runtime_size, code_type, eval, eval_size;
};

/* A binary, which all the processes that map it share; or one process's generated code. */
struct code_file {
	dso_id dso;
	struct elf_file *elf; /* NULL if it cannot be read, or is generated */
	Dwarf_CFI *eh_frame;
	Dwarf *debug_frame;
	Elf *debug_elf;	  /* which that is read from */
	struct map sites; /* for the unwinder, by file offset */
	struct python_symbols python;
	bool is_generated, is_open;

	/* To tell when it has been overwritten in place, and what has been opened since. */
	struct timespec changed;
	struct code_file *newer;
};

/* Set @cat, and zero the rest. */
struct code_files {
	struct catalog *cat;
	struct intern keys;
	VEC(struct code_file *) list;
	struct arena arena;
};

void code_files_fini(struct code_files *files);

/* The file's bytes from @file_off on, or none. */
struct slice code_file_bytes(const struct code_file *file, uint64_t file_off);

/* The row of call frame information at @vaddr, which the caller frees, or NULL. */
Dwarf_Frame *code_file_row(const struct code_file *file, uint64_t vaddr);

struct code_mapping {
	uint64_t start, end, file_off;
	struct code_file *file;
	bool is_checked; /* against the file as it is now */
};

/* What is added to a virtual address of its open file, to give the one in memory. */
bool code_mapping_bias(const struct code_mapping *mapping, uint64_t *bias);

/* Set the first two, and zero the rest. */
struct target {
	pid_t pid;
	struct code_files *files;
	pid_t tid; /* the thread to read it through: its first may have ended */
	VEC(struct code_mapping) mappings;
	bool is_current; /* clear it when the process may have mapped code */

	/* Its CPython. One that a program embeds is known once target_find() has come upon it. */
	struct code_file *python;
	uint64_t python_bias;

	struct {
		struct hotspot_layout layout;
		struct map methods; /* frames, by address */
		int64_t expires_ns;
	} java;
};

void target_fini(struct target *target);

/* Copies as many of the @size bytes as are mapped, and returns how many. */
size_t target_read_some(const struct target *target, uint64_t address, void *to, size_t size);

static inline bool target_read(const struct target *target, uint64_t address, void *to, size_t size)
{
	return target_read_some(target, address, to, size) == size;
}

/* The word at @address, or 0. */
uint64_t target_word(const struct target *target, uint64_t address);

/* Reads the mappings again, unless they are current. */
void target_update(struct target *target);

/* The code at @ip, with its file open, or NULL. Borrowed until the next call. */
const struct code_mapping *target_find(struct target *target, uint64_t ip);
