/*
 * witness.h - sees each look that py-spy or rbspy takes at a process, and whether each thread had
 * a CPU then. runtime/looks.h says why that matters.
 */
#pragma once

#include "collect/runtime/lookout.h"
#include "collect/runtime/switch_family.h"

struct witnessed_thread {
	struct switches switches;
	int64_t busy_ns; /* when it was last known to use CPU time */
	enum view view;	 /* at the last look */
};

/* Fill in the first four fields, and zero the rest. */
struct witness {
	struct switch_family *family; /* borrowed; unless it exists, threads get own rings */
	bool reads_one_thread;	      /* as rbspy does, where py-spy goes through them all */
	void (*on_look)(struct witness *witness, struct look look);
	/* A thread's view has changed, for the looks that end from @time_ns on. */
	void (*on_view)(struct witness *witness, pid_t tid, int64_t time_ns, enum view view);

	struct lookout lookout;
	VEC(struct witnessed_thread *) threads;
	unsigned trouble;     /* grows with each failed look, and fades with the others */
	unsigned close_looks; /* for how many more the profiler is kept on a thread's own CPU */
};

void witness_fini(struct witness *witness);

/* Says that @tid has lately used CPU time. It is watched until it ends, or idles in a crowd. */
void witness_follow(struct witness *witness, pid_t tid);

/* Says that the profiler could not read a stack, which mostly means that it was changing. */
void witness_count_failure(struct witness *witness);

/* Reports the looks since the last call, which should be about 10 ms ago. */
void witness_step(struct witness *witness, pid_t profiler);
