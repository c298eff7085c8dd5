/*
 * export.h - a settled profile in other tools' formats. For a timeline, see trace.h.
 *
 * Each finishes the output, and fails only if that does.
 */
#pragma once

#include "base/output.h"
#include "view/profile.h"

/* What the profile must keep for each format. */
#define PPROF_KEEP (~(unsigned)KEEP_SLOT)
#define SPEEDSCOPE_KEEP (KEEP_STACK | KEEP_COMM)
#define GPROFILER_KEEP (KEEP_STACK | KEEP_COMM | KEEP_HOST | KEEP_PID)

/* A gzipped profile.proto, with sample types for each event. */
bool export_pprof(const struct profile *profile, struct output *out, struct error *err);

/* speedscope's JSON, with a sampled profile for each event. */
bool export_speedscope(const struct profile *profile, struct output *out, struct error *err);

/* gProfiler's .col, of the first event alone. */
bool export_gprofiler(const struct profile *profile, struct output *out, struct error *err);
