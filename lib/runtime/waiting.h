/* waiting.h - finds sleep in the samples of a profiler that measures wall-clock time. */
#pragma once

#include "base/buf.h"
#include "runtime/process.h"

/* Whether the runtime samples seem to include sleep. If so, appends what shows it to @evidence. */
bool waiting_is_evident(struct catalog *cat, const struct merge_process *process,
			struct buf *evidence);

/*
 * Removes the runtime samples of stacks at whose sightings perf hardly ever found the process
 * running. perf's samples must be in order of time, and on the same clock.
 */
void waiting_remove(struct merge_process *process);
