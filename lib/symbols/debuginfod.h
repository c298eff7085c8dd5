/* debuginfod.h - files by build id from the servers in $DEBUGINFOD_URLS. */
#pragma once

#include "symbols/elf_file.h"

enum debuginfod_file { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_INFO };

/* NULL if no server is set, libdebuginfod is not installed, or no server has that build. */
struct elf_file *debuginfod_fetch(enum debuginfod_file kind, const struct build_id *id);
