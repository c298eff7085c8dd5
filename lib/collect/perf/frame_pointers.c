#include "collect/perf/frame_pointers.h"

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
#define PROLOGUE_STACK_BYTES 16

/* No prologue or epilogue is this long, with its padding. */
#define PROLOGUE_CODE_BYTES 20

/* One function with a frame pointer proves little: alloca() forces one in any build. */
#define MIN_WITH_PER_WITHOUT 4

enum framing { FRAMING_UNCLEAR, FRAMING_WITH, FRAMING_WITHOUT, FRAMING_COUNT };

/* _start has none. */
static bool has_caller(Dwarf_Frame *frame, int return_register)
{
	Dwarf_Op space[3], *rule;
	size_t len;

	return !dwarf_frame_register(frame, return_register, space, &rule, &len) && len;
}

/* Even with -fno-omit-frame-pointer, gcc gives a leaf no frame, and its caller is then skipped. */
static enum framing framing_at(Dwarf_CFI *cfi, uint64_t vaddr)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Addr start, end;
	Dwarf_Op *rule;
	size_t len;

	if (dwarf_cfi_addrframe(cfi, vaddr, &frame) || dwarf_frame_cfa(frame, &rule, &len) ||
	    len != 1 || rule->atom != DW_OP_bregx)
		return FRAMING_UNCLEAR;
	if (rule->number == DWARF_RBP)
		return FRAMING_WITH;
	if (rule->number != DWARF_RSP ||
	    !has_caller(frame, dwarf_frame_info(frame, &start, &end, NULL)))
		return FRAMING_UNCLEAR;
	return rule->number2 > PROLOGUE_STACK_BYTES || end - start > PROLOGUE_CODE_BYTES
		       ? FRAMING_WITHOUT
		       : FRAMING_UNCLEAR;
}

static bool code_omits_them(const struct elf_file *file)
{
	struct elf_section text;
	unsigned votes[FRAMING_COUNT] = { 0 };

	if (file->header.e_machine != EM_X86_64 || !elf_file_find_section(file, ".text", &text))
		return false;

	Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);

	if (!cfi)
		return false;
	for (uint64_t i = 0; i < PROBES; i++)
		votes[framing_at(cfi, text.header.sh_addr + text.header.sh_size * i / PROBES)]++;
	dwarf_cfi_end(cfi);
	return votes[FRAMING_WITH] <= MIN_WITH_PER_WITHOUT * votes[FRAMING_WITHOUT];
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
