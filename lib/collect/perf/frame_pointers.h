/* frame_pointers.h - whether the kernel will be able to walk a program's stacks. */
#pragma once

#include <stdbool.h>

/*
 * Whether the executable at @path, or a script's interpreter, is x86-64 code that was built without
 * frame pointers and has the tables to unwind it by DWARF. False when in doubt.
 */
bool frame_pointers_are_omitted(const char *path);
