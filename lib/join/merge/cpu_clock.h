/*
 * cpu_clock.h - the CPU time that had been used by each moment, as perf's samples tell it.
 *
 * Two moments are close on this clock if little ran between them, however long the sleep.
 */
#pragma once

#include "join/merge/process.h"

struct cpu_clock {
	struct sample_list samples; /* borrowed */
	int64_t *before_ns;	    /* for each sample and for the end: what had been used */
};

/* @samples are in order of time. Unless their weights are @in_ns, their spacing is used. */
void cpu_clock_init(struct cpu_clock *clock, struct sample_list samples, bool in_ns);
void cpu_clock_fini(struct cpu_clock *clock);

/* It takes each sample's share to be used evenly, just around the sample. */
int64_t cpu_clock_read(const struct cpu_clock *clock, int64_t time_ns);

/* The whole shares of the samples that fell from @start_ns up to @end_ns. */
int64_t cpu_clock_sampled(const struct cpu_clock *clock, int64_t start_ns, int64_t end_ns);
