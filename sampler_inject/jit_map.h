/* jit_map.h - this process's perf map in the recording. See guest/jit_layout.h. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Whether the process logs its generated code there, and keeps frame pointers in that code. */
extern bool jit_map_is_written;

/* Creates it, and fills @path. Returns a descriptor that appends, or -1 if perfrec wants none. */
int jit_map_create(char path[PATH_MAX]);
