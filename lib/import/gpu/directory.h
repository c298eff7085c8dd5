/* directory.h - a recording's gpu/ folder, which has a file of raw records for each process. */
#pragma once

#include "import/gpu/dump.h"

/*
 * Dumps a gpu/ folder, the recording directory that has one, a single file, or "-". In a folder, a
 * file that cannot be read is a loss and not a failure. Unless @search names a saved_dir, the
 * recording's own symbols/ folder is searched first.
 */
bool gpu_dump_path(const char *path, const struct dump_options *options,
		   const struct binary_search *search, struct sink *sink, struct error *err);

/* Saves into @to_dir what it takes to name the launch stacks in @gpu_dir: see binaries_save(). */
bool gpu_save_binaries(const char *gpu_dir, const struct binary_search *search, const char *to_dir,
		       struct error *err);
