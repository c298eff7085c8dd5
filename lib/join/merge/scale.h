/*
 * scale.h - plain scaling, for runtime stacks that have no times.
 *
 * The runtime's stacks of a process, or of one thread, take the place of perf's. They are scaled
 * and rounded by largest remainder, so that their counts and weights add up to exactly perf's.
 */
#pragma once

#include "join/merge/inputs.h"

struct scaler;

/* Borrows both. */
struct scaler *scaler_new(const struct merge_inputs *inputs, struct sink *out);
void scaler_free(struct scaler *scaler);
DEFINE_AUTO(scaler)

/* With @by_thread, only the samples of one thread are scaled to each other. */
void scaler_add(struct scaler *scaler, const struct held_sample *held, bool by_thread);

/* Puts the scaled samples. */
void scaler_finish(struct scaler *scaler);
