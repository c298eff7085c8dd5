/* dump.h - the injection library's raw records, as launch, kernel and other stream records. */
#pragma once

#include "base/input.h"
#include "symbols/binary.h"

struct dump_options {
	bool show_interpreter; /* keep CPython's C frames beside the Python ones */
	bool show_plumbing;    /* see plumbing.h */
	bool skip_launches;    /* for when their stacks come from elsewhere */
};

/* Salvages what it can. Fails only if @in is not raw GPU records, or is of a newer version. */
bool dump_input(struct input *in, const struct dump_options *options, struct binaries *binaries,
		struct sink *sink, struct error *err);
