/* search_options.h - the options with which a user says where a recording's binaries are. */
#pragma once

#include "base/cli.h"

/* Entries of a table of options, which fill in the struct binary_search at @search. */
#define SEARCH_OPTIONS(search)                                          \
	CLI_TEXT("symfs", 0, "DIR", &(search)->symfs,                   \
		 "look for binaries under DIR in place of /"),          \
		CLI_TEXT("kallsyms", 0, "FILE", &(search)->kallsyms,    \
			 "a copy of the recorded /proc/kallsyms"),      \
		CLI_TEXT("buildid-dir", 0, "DIR", &(search)->cache_dir, \
			 "a build-id cache of perf's, tried before ~/.debug")
