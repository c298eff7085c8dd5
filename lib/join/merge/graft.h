/*
 * graft.h - makes one stack of a runtime profiler's and perf's. Zeroed but for @cat is ready.
 *
 * perf's stack of an interpreter has two parts. The roots, down to the innermost call of the
 * interpreter's loop, are what the runtime's frames replace. The rest is the native path: the
 * functions that the interpreter had called, down into the kernel.
 */
#pragma once

#include "base/map.h"
#include "stream/catalog.h"

/* In place of a native path: the process was starting or ending, and ran no interpreted code. */
#define GRAFT_OUTSIDE UINT32_MAX

struct grafter {
	struct catalog *cat;
	struct map grafted, marked;
	struct intern paths;
	VEC(uint32_t) path_of_stack;
	VEC(uint8_t) roles; /* by frame */
	VEC(frame_id) frames;
};

void grafter_fini(struct grafter *grafter);

/* A number for the native path of @perf. It goes by functions, and not by addresses in them. */
uint32_t graft_native_path(struct grafter *grafter, stack_id perf);

/* Whether @runtime is more than a marker such as "[no Python frame]". */
bool graft_has_code(const struct grafter *grafter, stack_id runtime);

/* The frames of @runtime, then the native path of @perf. */
stack_id graft_stacks(struct grafter *grafter, stack_id runtime, stack_id perf);

/* @perf under the root frame @mark. */
stack_id graft_mark(struct grafter *grafter, frame_id mark, stack_id perf);

/* Whether @perf shows the interpreter at work. */
bool graft_is_interpreting(struct grafter *grafter, stack_id perf);
