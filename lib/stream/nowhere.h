/* nowhere.h - a sink that drops its records. Losses and notes put to it are still printed. */
#pragma once

#include "stream/sink.h"

static inline void sink_drop(struct sink *sink, const struct record *rec)
{
	(void)sink;
	(void)rec;
}

static inline struct sink sink_to_nowhere(struct catalog *cat)
{
	return (struct sink){ .cat = cat, .put = sink_drop };
}
