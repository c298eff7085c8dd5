/* options.h - what the user asked perfrec for. docs/commands/perfrec.md explains each. */
#pragma once

#include "base/cli.h"

/* In the order of their words on the command line. */
enum record_mode { MODE_AUTO, MODE_CPU, MODE_GPU, MODE_BOTH };
enum call_graph { CALL_GRAPH_AUTO, CALL_GRAPH_FP, CALL_GRAPH_DWARF, CALL_GRAPH_SMART };
enum runtime_choice { RUNTIME_NONE, RUNTIME_AUTO, RUNTIME_PASSIVE };
enum launch_stacks { LAUNCH_STACKS_INPROCESS, LAUNCH_STACKS_UPROBE };

struct record_options {
	/* Where it goes. */
	const char *output;
	const char *then_program; /* --then */
	bool has_summary;	  /* that program shows the notes */
	bool force;

	/* What is recorded. */
	bool all_cpus;
	char **command; /* ends with NULL; NULL if there is none */
	struct cli_words pids;
	const char *cgroup;

	/* For how long. 0 is no limit. */
	int64_t duration_ns;
	uint64_t repeat, retry;

	/* The start handshake. */
	const char *ready_file;
	uint64_t ready_fd; /* 0 is none */
	int64_t timeout_ns;

	/* perf. */
	uint64_t rate_hz; /* 0: fast at first, then slower */
	const char *event;
	enum record_mode mode;
	enum call_graph call_graph;
	struct cli_words perf_args;
	int64_t rotate_ns;
	uint64_t max_disk_bytes, max_memory_bytes;

	/* The other collectors. */
	enum runtime_choice runtime;
	enum launch_stacks launch_stacks;
	bool no_wait;
	bool power;
};

/*
 * For the tool whose name, example and summary are in @about. With the program @report there is no
 * --then. It exits as cli_parse() does.
 */
const struct record_options *record_options_parse(struct cli about, const char *report, int argc,
						  char **argv);
