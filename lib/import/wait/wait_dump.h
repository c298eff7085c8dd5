/*
 * wait_dump.h - a recording's waits, with their frames named.
 *
 * perfrec writes waits as streams whose native frames have a binary and an address alone, since
 * reading symbols would hold up the recording. This names them, and hides what the stacks of the
 * other sources hide, so that the same call has the same stack in each.
 */
#pragma once

#include "base/error.h"
#include "stream/sink.h"
#include "symbols/binary.h"

struct wait_dump_options {
	bool show_interpreter; /* CPython's C frames, in stacks that have Python frames */
	bool show_plumbing;    /* see import/guest/plumbing.h */
};

/* @path is a recording, its wait/ folder, one file of that, or "-". */
bool wait_dump_path(const char *path, const struct wait_dump_options *options,
		    const struct binary_search *search, struct sink *sink, struct error *err);

/* binaries_save() for all that the waits in @wait_dir need. */
bool wait_save_binaries(const char *wait_dir, const struct binary_search *search,
			const char *to_dir, struct error *err);
