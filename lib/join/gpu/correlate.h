/*
 * correlate.h - turns launches and GPU work into samples on the stacks that launched them.
 *
 * Every other record passes through.
 */
#pragma once

#include "base/error.h"
#include "stream/sink.h"

enum correlate_output {
	CORRELATE_GPU,	     /* gpu samples, beside the samples of the input */
	CORRELATE_SUMS,	     /* the same, added up by stack, thread and device */
	CORRELATE_WITH_IDLE, /* those, and gpu-idle samples */
	CORRELATE_ONLY_IDLE, /* no samples but gpu-idle */
};

struct correlate;

/* Borrows @out and shares its catalog. */
struct correlate *correlate_new(struct sink *out, enum correlate_output output);
void correlate_free(struct correlate *correlate);
DEFINE_AUTO(correlate)

struct sink *correlate_sink(struct correlate *correlate);

/* See idle_cut_at(). */
void correlate_cut_at(struct correlate *correlate, int64_t time_ns);

/* Emits what had to wait for the end, and reports what found no launch. */
bool correlate_finish(struct correlate *correlate, struct error *err);

/* Prints the matched, unmatched and dropped totals. */
void correlate_print_totals(const struct correlate *correlate);
