/*
 * preempted.h - finds the runtime samples that were taken while a thread waited for a CPU.
 *
 * With more busy threads than CPUs, a runtime profiler also sees a thread where the scheduler
 * stopped it. That is mostly at a system call, so a line that reads a clock can get the time of
 * its neighbours. perf's samples show when the thread really ran.
 *
 * They confirm too few sightings to keep only those, so lines of source are judged as a whole.
 * Learn from every process first. Then a line that was hardly ever confirmed is thinned out.
 *
 * A process must have both its lists on one clock, and perf's weights in nanoseconds. The lists
 * come in order of time, and learning leaves them so.
 */
#pragma once

#include "runtime/process.h"

struct line_evidence {
	double fair;	 /* sightings of the line at which its thread ran */
	double expected; /* how many there would be at other moments nearby */
};

struct preempted {
	struct catalog *cat;		 /* borrowed; zero the rest */
	VEC(struct line_evidence) lines; /* by frame */
	struct line_evidence all;
};

void preempted_fini(struct preempted *preempted);

/* For rbspy, which gives every sighting. */
void preempted_learn_sightings(struct preempted *preempted, const struct merge_process *process);
void preempted_remove_sightings(struct preempted *preempted, struct merge_process *process);

/* For py-spy, which gives only those at which a stack changed. */
void preempted_learn_stays(struct preempted *preempted, struct merge_process *process);
void preempted_remove_stays(struct preempted *preempted, struct merge_process *process);
