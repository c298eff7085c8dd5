/*
 * inputs.h - reads the inputs of a merge and sorts their samples by process.
 *
 * What the merge will not change goes straight to the output: every record that is not a sample,
 * perf's other events, and its samples of processes that have no runtime profile.
 */
#pragma once

#include "base/cli.h"
#include "base/map.h"
#include "join/merge/process.h"

struct gathered {
	VEC(struct merge_process) processes;

	event_id event;		   /* perf's, or 0 if it has no samples */
	struct sample_totals perf; /* of that event */
	bool perf_lacks_pids;	   /* and has a thread that no runtime stream knows */

	/* When perf said that it lost samples. UNKNOWN stands for the end of its data. */
	VEC(int64_t) losses_ns;
};

void gathered_fini(struct gathered *all);

/*
 * @files are perf's stream and then the runtime streams. @event names perf's event, or is NULL
 * for the first. Fails on a file that is no stream, and on runtime stacks that cannot be placed.
 */
bool gather_files(struct gathered *all, struct cli_operands files, const char *event,
		  struct sink *out, struct error *err);
