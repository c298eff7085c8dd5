/*
 * stack_root.h - whether a native stack reaches the function in which its thread began.
 *
 * A walk by frame pointers ends without a sign when it meets code that was built without them. So
 * the only evidence is where it ended: every thread begins in one of a few functions of the C
 * library, the dynamic loader or its language's runtime.
 */
#pragma once

#include "stream/catalog.h"

/* The most frames that the kernel walks, and that `perf script` prints, unless told otherwise. */
#define PERF_DEFAULT_MAX_FRAMES 127

/* True also for a stack that has only the kernel's frames. */
bool stack_reaches_root(const struct catalog *cat, stack_id id);

/*
 * Whether a walk by frame pointers that gave @id is sure to have ended early. That is not known of
 * a program that has no symbols at all, or of frames that are in no binary.
 */
bool stack_is_broken(const struct catalog *cat, stack_id id);

/* @id under the frame [truncated], unless it reaches a root or is there already. */
stack_id stack_mark_truncated(struct catalog *cat, stack_id id);

/* The same if @id is broken or at perf's limit of frames. It is for stacks from a stack dump. */
stack_id stack_mark_if_broken(struct catalog *cat, stack_id id);

/* The same if `perf script` text, which may not say how it was recorded, shows that @id was cut. */
stack_id stack_mark_if_perf_script_cut(struct catalog *cat, stack_id id);
