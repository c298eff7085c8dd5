/*
 * definitions.h - the texts, modules, frames, stacks and shapes of one file of raw GPU records, as
 * ids of a catalog. A frame is named when a stack first needs it. An id that is not defined is
 * unknown.
 */
#pragma once

#include "base/map.h"
#include "import/gpu/dump.h"
#include "import/gpu/raw.h"
#include "import/guest/qualify.h"

/* How the names of PyTorch's backward threads start. */
#define AUTOGRAD_THREAD "pt_autograd_"

/* Set the first three and zero the rest. */
struct definitions {
	struct catalog *cat;
	struct binaries *binaries;
	const struct dump_options *options;
	/* Each kind is kept together, so that the stacks and shapes of a loop stay in the cache. */
	VEC(struct definition_place) by_id;
	VEC(struct definition) by_kind[RAW_SHAPE + 1];
	struct qualifier qualifier;
	struct map dimensions; /* a grid's or a block's -> their text */
};

void definitions_fini(struct definitions *defs);

/* Takes a RAW_TEXT, RAW_MODULE, RAW_FRAME, RAW_STACK, RAW_SHAPE or RAW_FORGET. */
void definitions_add(struct definitions *defs, const struct raw_record *record);

/* The frame of the kernel whose mangled name is text @id. */
frame_id definitions_kernel(struct definitions *defs, uint32_t id);

struct call {
	stack_id stack; /* without the profiler's frames, and ending in the API's */
	name_id api;
	name_id comm; /* or 0, as in version 1 */
};

/* Stack @id, as it is shown for a thread of autograd's or for any other. Borrowed. */
const struct call *definitions_call(struct definitions *defs, uint32_t id, bool on_autograd_thread);

/* Such as "8,2,1". */
name_id definitions_dimensions(struct definitions *defs, uint32_t x, uint16_t y, uint16_t z);

struct shape {
	enum raw_shape_type type;
	struct gpu_work work; /* without its times, pid and correlation id */
	struct call maker;
};

/* Shape @id, or NULL. Borrowed until the next definition. */
const struct shape *definitions_shape(struct definitions *defs, uint32_t id);
