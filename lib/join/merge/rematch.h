/*
 * rematch.h - moves samples from the nearest sighting to one whose line runs their native code.
 *
 * A sample tries the sightings ever further from it, and takes each with the chance that its line
 * spends time in that leaf. By Bayes' rule the lines then keep their shares, which taking only the
 * likeliest would not.
 */
#pragma once

#include "join/merge/affinity.h"
#include "join/merge/cpu_clock.h"

/* @sightings has the nearest one, or NULL, for each sample of @clock, which are of one thread. */
void rematch_thread(struct affinity *affinity, const struct cpu_clock *clock,
		    const struct sample **sightings);
