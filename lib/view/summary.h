/* summary.h - a profile on one screen: totals, the top functions, and all that was lost. */
#pragma once

#include "base/output.h"
#include "stream/sink.h"

struct summary;

struct summary *summary_new(void);
void summary_free(struct summary *summary);
DEFINE_AUTO(summary)

struct sink *summary_sink(struct summary *summary);

/* After the last record. @limit is the number of functions for each event. */
void summary_print(struct summary *summary, uint64_t limit, struct output *out);
