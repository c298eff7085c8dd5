/*
 * go_stacks.h - whole stacks for Go, from a recording by DWARF and one by frame pointers.
 *
 * Neither serves alone. Go gives a leaf function no frame, so frame pointers skip its caller. And
 * the runtime moves to the thread's own stack to collect garbage, read the clock or call C, where
 * a stack dump has none of the goroutine's frames. The function that moved is in both kinds of
 * stack. So the samples that have one are taken from frame pointers, and the others from DWARF.
 * Each is a fair sample of its part of the time, and no stack is put together from two.
 */
#pragma once

#include "stream/record.h"

/* Zeroed replaces nothing. */
struct go_stacks {
	struct intern threads;
	VEC(struct sampled_period) periods; /* by number in @threads */
	VEC(uint8_t) verdicts;		    /* by stack id */
};

void go_stacks_fini(struct go_stacks *go);

/* First give it every sample by frame pointers, and keep those for which it returns true. */
bool go_stacks_wants(struct go_stacks *go, const struct catalog *cat, const struct sample *sample);

/* Then drop each DWARF sample for which this does. */
bool go_stacks_replaces(struct go_stacks *go, const struct catalog *cat,
			const struct sample *sample);
