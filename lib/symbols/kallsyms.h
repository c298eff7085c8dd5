/* kallsyms.h - the kernel's symbols, in the text of /proc/kallsyms. */
#pragma once

#include "base/input.h"
#include "base/output.h"
#include "symbols/symtab.h"

/*
 * Adds the functions of @module, or of the kernel itself if that is empty. A '-' and a '_' in its
 * name are the same. Symbols whose addresses are hidden from this user are left out.
 */
void kallsyms_read(struct input *in, struct slice module, struct symtab *tab);

/* Appends the lines that are about modules. */
void kallsyms_copy_modules(struct input *in, struct buf *to);

/* Writes @tab so that kallsyms_read() gives it back. */
void kallsyms_write(const struct symtab *tab, struct slice module, struct output *out);
