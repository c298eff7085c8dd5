/*
 * repair_truncated.h - gives back their callers to stacks that py-spy read while a function
 * returned.
 *
 * Such a frame has already let go of its caller, so the walk ends there without an error.
 */
#pragma once

#include "import/stacks/spans.h"

/*
 * A stack is torn if it starts in a function that its thread is elsewhere seen to call. It gets the
 * callers that the function last had. @spans are in order of time.
 */
void torn_mend(struct span_list *spans, struct catalog *cat);
