/* graph.h - distinct stacks as sites, in the order that a flame graph has them. */
#pragma once

#include "view/functions.h"
#include "view/profile.h"

struct path {
	const site_id *sites; /* from the thread's name, if that is kept and known, to the leaf */
	size_t depth;
	uint64_t weight, count;
	uint64_t earlier; /* its weight in the profile that this one is compared with */
	uint32_t number;  /* its place before sorting */
	stack_id stack;	  /* one of those that it stands for */
};

/* Zeroed but for @functions is empty. */
struct graph {
	struct functions *functions;
	bool reversed; /* paths start at the leaf; set it first */
	VEC(struct path) paths;
	struct intern keys;
	VEC(site_id) scratch;
};

void graph_fini(struct graph *graph);

/* The path of the stack @id under the thread's name @comm, which may be 0. It is added if it is
 * new. */
struct path *graph_path(struct graph *graph, stack_id id, name_id comm);

enum graph_side { SIDE_PRESENT, SIDE_EARLIER };

/* Adds the samples of @event. @profile needs KEEP_STACK. */
void graph_add(struct graph *graph, const struct profile *profile, event_id event,
	       enum graph_side side);

/* Sorts by the functions' names, so that paths that start alike lie together. Add no more. */
void graph_sort(struct graph *graph);
