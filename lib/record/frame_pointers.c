#include "record/frame_pointers.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "base/install.h"
#include "symbols/elf_file.h"

#define PROBES 256
#define MAX_SCRIPT_DEPTH 3
#define DWARF_RBP 6
#define DWARF_RSP 7

/* At a function's entry, and after `push %rbp`, the frame is found from %rsp either way. */
#define PROLOGUE_BYTES 16

/* 1 if the frame at @vaddr is found without %rbp, -1 if through it, and 0 if it does not show. */
static int vote(Dwarf_CFI *cfi, uint64_t vaddr)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *rule;
	size_t len;

	if (dwarf_cfi_addrframe(cfi, vaddr, &frame) || dwarf_frame_cfa(frame, &rule, &len) ||
	    len != 1 || rule->atom != DW_OP_bregx)
		return 0;
	if (rule->number == DWARF_RBP)
		return -1;
	return rule->number == DWARF_RSP && rule->number2 > PROLOGUE_BYTES;
}

/* One function with a frame pointer proves little: alloca() forces one in any build. */
static bool code_omits_them(const struct elf_file *file)
{
	struct elf_section text;
	int with = 0, without = 0;

	if (file->header.e_machine != EM_X86_64 || !elf_file_find_section(file, ".text", &text))
		return false;

	Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);

	if (!cfi)
		return false;
	for (uint64_t i = 0; i < PROBES; i++) {
		int verdict = vote(cfi, text.header.sh_addr + text.header.sh_size * i / PROBES);

		with += verdict < 0;
		without += verdict > 0;
	}
	dwarf_cfi_end(cfi);
	return without >= with;
}

/* The program in "#!/bin/sh" or "#!/usr/bin/env python3", or NULL. The caller frees it. */
static char *find_interpreter(struct slice start)
{
	struct slice line, word;

	if (!slice_strip_prefix(&start, SLICE("#!")))
		return NULL;
	slice_split(&start, '\n', &line);
	for (line = slice_trim(line); slice_split(&line, ' ', &word);) {
		if (!word.len || word.ptr[0] == '-' ||
		    slice_equal(slice_basename(word), SLICE("env")))
			continue;

		AUTO_FREE char *name = xasprintf("%.*s", SLICE_ARGS(word));

		return install_search_path(name);
	}
	return NULL;
}

static bool file_omits_them(const char *path, unsigned depth)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char start[256];
	ssize_t got = fd < 0 ? -1 : pread(fd, start, sizeof(start), 0);

	if (got <= 0)
		return false;

	AUTO_FREE char *interpreter = find_interpreter((struct slice){ start, (size_t)got });

	if (interpreter)
		return depth < MAX_SCRIPT_DEPTH && file_omits_them(interpreter, depth + 1);

	AUTO(elf_file) *file = elf_file_from_fd(fd);

	return file && code_omits_them(file);
}

bool frame_pointers_are_omitted(const char *path)
{
	return file_omits_them(path, 0);
}
