/* search_options.h - the options with which a user says where a recording's binaries are. */
#pragma once

#include "base/cli.h"
#include "symbols/binary.h"

/* Entries of a table of options, which fill in the struct binary_search at @search. */
#define SEARCH_OPTIONS(search)                                          \
	CLI_TEXT("symfs", 0, "DIR", &(search)->symfs,                   \
		 "look for binaries under DIR in place of /"),          \
		CLI_TEXT("kallsyms", 0, "FILE", &(search)->kallsyms,    \
			 "a copy of the recorded /proc/kallsyms"),      \
		CLI_TEXT("buildid-dir", 0, "DIR", &(search)->cache_dir, \
			 "a build-id cache of perf's, tried before ~/.debug")

/* A mistyped path would otherwise only show as frames without names. */
static inline bool search_options_check(const struct binary_search *search, struct error *err)
{
	const char *paths[] = { search->symfs, search->kallsyms, search->cache_dir };

	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		if (paths[i] && access(paths[i], F_OK))
			return error_errno(err, "%s", paths[i]);
	return true;
}
