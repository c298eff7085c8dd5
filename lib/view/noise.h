/*
 * noise.h - how far apart chance alone can put two measurements of the same work.
 *
 * Samples are taken to be independent. GPU work, waits and GPU memory are measured whole, so they
 * have none.
 */
#pragma once

#include "view/profile.h"

/*
 * What one sample of @event weighs, as far as noise goes: where weights vary, the heavy samples
 * count for more. A sum of samples that weighs W has the variance W times this.
 */
double noise_grain(const struct profile *profile, event_id event);

/* About what perf's samples weigh in nanoseconds at 1,000 Hz, and in cycles at 4,000 Hz. */
#define GUESSED_GRAIN 1000000

/*
 * Whether @event claims too many samples to be believed, so that its grain is GUESSED_GRAIN. Folded
 * stacks do when their numbers are cycles, or nanoseconds of more than one period.
 */
bool noise_is_guessed(const struct profile *profile, event_id event);

/* The standard deviations that none of @tests differences exceeds by chance, 99 times in 100. */
double noise_sigmas(size_t tests);
