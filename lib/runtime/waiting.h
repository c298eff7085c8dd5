/* waiting.h - finds the runtime samples that were taken while the program was not running. */
#pragma once

#include "base/buf.h"
#include "runtime/process.h"

/* Whether the runtime samples seem to include sleep. If so, appends what shows it to @evidence. */
bool waiting_is_evident(struct catalog *cat, const struct merge_process *process,
			struct buf *evidence);

/*
 * Both need the two lists in order of time, and on one clock.
 *
 * The first removes the stacks at whose sightings perf hardly ever found the process running. The
 * second removes single sightings of a busy process that was waiting for a CPU: they show where the
 * scheduler stopped it, which is mostly at a system call.
 */
void waiting_remove_sleep(struct merge_process *process);
void waiting_remove_preempted(struct merge_process *process);
