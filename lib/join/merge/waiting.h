/* waiting.h - finds the runtime samples that were taken while the program slept. */
#pragma once

#include "base/buf.h"
#include "join/merge/process.h"

/* Whether the runtime samples seem to include sleep. If so, appends what shows it to @evidence. */
bool waiting_is_evident(struct catalog *cat, const struct merge_process *process,
			struct buf *evidence);

/*
 * Removes the stacks at whose sightings perf hardly ever found the process running. Both lists must
 * be in order of time, and on one clock.
 */
void waiting_remove_sleep(struct merge_process *process);
