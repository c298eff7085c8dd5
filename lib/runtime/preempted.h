/*
 * preempted.h - finds the runtime samples that were taken while a thread waited for a CPU.
 *
 * With more busy threads than CPUs, a runtime profiler also sees a thread where the scheduler
 * stopped it. That is mostly at a system call, so a line that reads a clock can get the time of
 * its neighbours. perf's samples show when the thread really ran.
 *
 * Each function needs both lists of the process on one clock, and perf's weights in nanoseconds.
 */
#pragma once

#include "runtime/process.h"

/* For a profiler that gives every sighting, as rbspy does. The lists must be in order of time. */
void preempted_remove_sightings(struct merge_process *process);

struct line_evidence {
	double running;	 /* sightings of the line at which its thread ran */
	double expected; /* how many there would be at other moments nearby */
};

/*
 * py-spy gives only the sightings at which a stack changed, and to drop single ones of those would
 * favour the stacks that last. So its lines of source are judged as a whole, over all processes.
 */
struct preempted_lines {
	struct catalog *cat; /* borrowed; zero the rest */
	VEC(struct line_evidence) by_frame;
	struct line_evidence all;
};

void preempted_lines_fini(struct preempted_lines *lines);

/* Leaves the lists in order of time. */
void preempted_lines_learn(struct preempted_lines *lines, struct merge_process *process);

/* Removes the brief stays at lines where threads were hardly ever found running. */
void preempted_lines_remove(struct preempted_lines *lines, struct merge_process *process);
