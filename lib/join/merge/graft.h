/* graft.h - makes one stack of a runtime profiler's and perf's. Zeroed but for @cat is ready. */
#pragma once

#include "base/map.h"
#include "stream/catalog.h"

struct grafter {
	struct catalog *cat;
	struct map grafted, marked;
	VEC(uint8_t) roles; /* by frame */
	VEC(frame_id) frames;
};

void grafter_fini(struct grafter *grafter);

/*
 * The frames of @runtime, then what the interpreter had called in @perf: its native and kernel
 * leaves. It is @perf alone if either stack shows that no interpreted code was running.
 */
stack_id graft_stacks(struct grafter *grafter, stack_id runtime, stack_id perf);

/* @perf under the root frame @mark. */
stack_id graft_mark(struct grafter *grafter, frame_id mark, stack_id perf);

/* Whether @perf shows the interpreter at work. */
bool graft_is_interpreting(struct grafter *grafter, stack_id perf);
