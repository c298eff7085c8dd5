/* refine.h - applies what a recording directory knows to the samples that were read from it. */
#pragma once

#include "base/cli.h"
#include "stream/sink.h"

struct refine_options {
	const char *dir;
	struct cli_operands files;
	const char *dwarf_file; /* or NULL */
	const char *fp_file;	/* or NULL */
	bool keeps_idle;
	bool only_stamps;
};

bool refine_run(const struct refine_options *options, struct sink *out, struct error *err);
