/*
 * fairness.h - chooses the sightings that stand for a thread's CPU time: see looks.h.
 *
 * Those of a thread that had no CPU count only across a long stretch that has no others.
 */
#pragma once

#include "import/stacks/spans.h"

/*
 * Cuts @spans at each later look that found the same stack, and sets their kinds and ends. Each
 * must have its thread, or NULL. They are left in order of thread.
 */
void fairness_judge(struct span_list *spans, const struct look_list *looks);
