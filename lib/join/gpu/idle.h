/*
 * idle.h - what the program did while a GPU had nothing to run.
 *
 * It takes CPU, wait and gpu samples in any order, and gives gpu-idle samples whose weights add
 * up to the idle time exactly. docs/commands/correlate.md has the rules.
 */
#pragma once

#include "base/error.h"
#include "stream/sink.h"

struct idle;

/* Borrows @out. */
struct idle *idle_new(struct sink *out);
void idle_free(struct idle *idle);

/* No sample is to stand for time on both sides of @time_ns, as only one side will be kept. */
void idle_cut_at(struct idle *idle, int64_t time_ns);

/* Returns false for a result of an earlier run, which idle_finish() will give anew. */
bool idle_add(struct idle *idle, const struct record *rec);

/* Emits the samples, and each GPU's busy and idle totals as counters. */
bool idle_finish(struct idle *idle, struct error *err);
