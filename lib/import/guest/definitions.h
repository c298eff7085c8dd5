/*
 * definitions.h - the texts, modules, frames and stacks of one file of raw GPU records, as ids of
 * a catalog. A frame is named when a stack first needs it. An id that is not defined is unknown.
 */
#pragma once

#include "import/gpu/dump.h"
#include "import/guest/raw.h"

/* Set the first three and zero the rest. */
struct definitions {
	struct catalog *cat;
	struct binaries *binaries;
	const struct dump_options *options;
	VEC(struct definition) by_id;
};

void definitions_fini(struct definitions *defs);

/* Takes a RAW_TEXT, RAW_MODULE, RAW_FRAME, RAW_STACK or RAW_FORGET. */
void definitions_add(struct definitions *defs, const struct raw_record *record);

/* The frame of the kernel whose mangled name is text @id. */
frame_id definitions_kernel(struct definitions *defs, uint32_t id);

struct call {
	stack_id stack; /* without the profiler's frames, and ending in the API's */
	name_id api;
};

/* Stack @id, as it is shown for a thread of autograd's or for any other. */
struct call definitions_call(struct definitions *defs, uint32_t id, bool on_autograd_thread);
