/* export.h - a settled profile in other tools' formats. For a timeline, see trace.h. */
#pragma once

#include "base/output.h"
#include "view/profile.h"

/* What the profile must keep for each format. */
#define PPROF_KEEP (~0U)
#define SPEEDSCOPE_KEEP (KEEP_STACK | KEEP_COMM)
#define GPROFILER_KEEP (KEEP_STACK | KEEP_COMM | KEEP_HOST | KEEP_PID)

/* A gzipped profile.proto, with sample types for each event. */
void export_pprof(const struct profile *profile, struct output *out);

/* speedscope's JSON, with a sampled profile for each event. */
void export_speedscope(const struct profile *profile, struct output *out);

/* gProfiler's .col, of the first event alone. */
void export_gprofiler(const struct profile *profile, struct output *out);
