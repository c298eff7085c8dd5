/*
 * join.h - finds the launch of each kernel, copy and memset, by process and correlation id.
 *
 * Launches and work may come in any order and number, and memory stays bounded. Time decides only
 * between launches of one process that have the same id, as after the ids have wrapped.
 */
#pragma once

#include "base/error.h"
#include "stream/catalog.h"

/* Where launches come from. It has no padding, as it is hashed whole. */
struct launch_site {
	int64_t pid, tid;
	uint32_t process; /* see stream/hosts.h */
	stack_id stack;
	name_id comm;
	name_id origin;
};

struct work {
	int64_t start_ns, end_ns; /* not negative */
	int64_t device, stream, bytes;
	uint32_t process;
	uint32_t correlation;
	name_id origin;
	frame_id name;
	stack_id captured; /* that made its graph node, or 0 */
	bool is_in_graph;
};

/* Launches of one process, one after the other, that had no work. */
struct workless {
	const struct launch_site *site; /* of the first */
	uint64_t count;
	/* From the first of them until the work of the next launch began, where that is known. */
	int64_t start_ns, end_ns;
};

struct join_output {
	/* Called once for each piece of work. @site is NULL if it has no launch. */
	void (*found)(void *context, const struct work *work, const struct launch_site *site,
		      int64_t launch_ns);
	void (*missed)(void *context, const struct workless *launches);
	void *context;
};

struct join;

struct join *join_new(struct join_output output);
void join_free(struct join *join);

void join_add_launch(struct join *join, const struct launch_site *site, uint32_t correlation,
		     int64_t time_ns);
void join_add_work(struct join *join, const struct work *work);

/* Settles the work and launches that are still waiting. Fails if the temporary files did. */
bool join_finish(struct join *join, struct error *err);
