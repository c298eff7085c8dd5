/* jit_map.h - this process's perf map in the recording. See guest/jit_layout.h. */
#pragma once

#include <limits.h>

/* Creates it, and fills @path. Returns a descriptor that appends, or -1 if perfrec wants none. */
int jit_map_create(char path[PATH_MAX]);
