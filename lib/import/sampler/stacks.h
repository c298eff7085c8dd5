/* stacks.h - the tree of stacks in one of the sampler's files, as stacks of a catalog. */
#pragma once

#include "base/map.h"
#include "guest/sample_layout.h"
#include "import/guest/qualify.h"
#include "import/sampler/samples.h"

/* Set the first three and zero the rest. Names are kept from one file to the next. */
struct sampler_stacks {
	struct catalog *cat;
	struct binaries *binaries;
	const struct sampler_options *options;

	struct sample_header header;
	VEC(struct sampler_definition) by_id;
	VEC(struct kernel_part) kernel_parts;
	VEC(struct map) named_places; /* by binary: a place -> its frames, as a stack */
	struct qualifier qualifier;
	VEC(uint32_t) path;
	VEC(frame_id) frames;
	bool depends_on_time; /* those frames have an address that a JIT reused */
};

void sampler_stacks_fini(struct sampler_stacks *stacks);

/* @text is the folder's list of the kernel and its modules. Without it their frames have no names.
 */
void sampler_stacks_add_kernel(struct sampler_stacks *stacks, struct slice text);

/* Starts a file, or starts its ids again. */
void sampler_stacks_restart(struct sampler_stacks *stacks, const struct sample_header *header);

/* Takes a module, a function or a node. False if @record is too short, or its parent is unknown. */
bool sampler_stacks_define(struct sampler_stacks *stacks, enum sample_kind kind,
			   struct slice record);

/* The stack that ends in node @leaf, as it is shown. 0 if there is no such node. */
stack_id sampler_stacks_find(struct sampler_stacks *stacks, uint32_t leaf, int64_t time_ns);
