/* trace.h - a timeline in the Trace Event Format, which Perfetto and chrome://tracing open. */
#pragma once

#include "base/output.h"
#include "export/timeline.h"

/*
 * Reads streams into @timeline and settles it, joining any launches and GPU work on the way.
 * @events are the values of --event.
 */
bool trace_load(struct timeline *timeline, struct cli_operands files, struct cli_words *events,
		struct error *err);

void trace_write(const struct timeline *timeline, struct output *out);
