/*
 * stack_root.h - whether a native stack reaches the function in which its thread began.
 *
 * A walk by frame pointers ends without a sign when it meets code that was built without them. So
 * the only evidence is where it ended: every thread begins in one of a few functions of the C
 * library, the dynamic loader or its language's runtime.
 */
#pragma once

#include "stream/catalog.h"

/* Whether threads, or coroutines, begin in the function named @symbol. */
bool symbol_is_thread_entry(struct slice symbol);

/* True also for a stack that has only the kernel's frames. */
bool stack_reaches_root(const struct catalog *cat, stack_id id);

/* The frame that stands for the callers that could not be had. */
frame_id catalog_add_truncated(struct catalog *cat);

/* @id under that frame, unless it already is. */
stack_id stack_mark_truncated(struct catalog *cat, stack_id id);
