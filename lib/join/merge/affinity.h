/*
 * affinity.h - which native code each line of a program runs.
 *
 * It is learnt from the sightings that perf sampled at almost the same moment. The join uses it
 * where a program changes line faster than the runtime profiler looks.
 */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "join/merge/process.h"

/* What perf's leaf is, as far as can be told apart: a function, or the rest of a binary. */
typedef uint32_t leaf_id;

struct affinity_pair {
	uint32_t line;
	stack_id perf;
};

/* Set @cat and zero the rest. Learn from every process and settle before asking of leaves. */
struct affinity {
	const struct catalog *cat;
	struct intern lines, leaves;
	VEC(uint32_t) line_of_stack, leaf_of_stack; /* each + 1 */
	VEC(struct affinity_pair) pairs;
	struct map function_pairs;
	struct map together; /* by line and leaf */
	VEC(double) line_pairs, leaf_pairs, best_chance;
	double doubt; /* the pairs that a line needs to be half believed; 0 if none is believed */
};

void affinity_fini(struct affinity *affinity);

/* A small number for the line that @runtime ends in. */
uint32_t affinity_line(struct affinity *affinity, stack_id runtime);

/* A number for the function that @perf ends in, whose low half is its dso_id. */
uint64_t affinity_function(const struct affinity *affinity, stack_id perf);

/* Both lists are of one thread, on one clock and in order of time. */
void affinity_learn(struct affinity *affinity, const struct sample_list *perf,
		    const struct sample_list *sightings);
void affinity_settle(struct affinity *affinity);

/* Whether lines differ in their leaves by more than chance. If not, ask nothing more. */
static inline bool affinity_is_telling(const struct affinity *affinity)
{
	return affinity->doubt > 0;
}

/* Fails if nothing is known of the leaf of @perf. */
bool affinity_leaf(struct affinity *affinity, stack_id perf, leaf_id *leaf);

/* How much of its time @line spends in @leaf, where 1 is as much as any line does. Above 0. */
double affinity_between(const struct affinity *affinity, uint32_t line, leaf_id leaf);
