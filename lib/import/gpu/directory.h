/* directory.h - a recording's gpu/ folder, which has the raw records of each process. */
#pragma once

#include "import/gpu/dump.h"

/*
 * Dumps a gpu/ folder, the recording directory that has one, a single file, or "-". In a folder, a
 * file that cannot be read is a loss and not a failure. Unless @search names a saved_dir, the
 * recording's own symbols/ folder is searched first.
 */
bool gpu_dump_path(const char *path, const struct dump_options *options,
		   const struct binary_search *search, struct sink *sink, struct error *err);

/* Whether @path is a gpu/ folder or a file of one, as opposed to a recording or a stream. */
bool gpu_path_is_raw(const char *path);

/* The options of a command that names GPU stacks. Afterwards, search.inlines is to be set. */
#define GPU_DUMP_OPTIONS(dump, search, no_inline)                                                 \
	CLI_FLAG("interpreter-frames", 0, &(dump).show_interpreter,                               \
		 "show CPython's own C frames between the Python ones"),                          \
		CLI_FLAG("dispatcher-frames", 0, &(dump).show_plumbing,                           \
			 "show the frames of PyTorch's dispatcher, pybind11 and CUDA's insides"), \
		CLI_FLAG("no-inline", 0, &(no_inline),                                            \
			 "leave out inlined frames and C source lines"),                          \
		CLI_FLAG("no-launches", 0, &(dump).skip_launches,                                 \
			 "take only the GPU's work, to join with launches from a uprobe"),        \
		CLI_TEXT("symfs", 0, "DIR", &(search).symfs, "look for binaries under DIR")

/* Saves into @to_dir what it takes to name the launch stacks in @gpu_dir: see binaries_save(). */
bool gpu_save_binaries(const char *gpu_dir, const struct binary_search *search, const char *to_dir,
		       struct error *err);
