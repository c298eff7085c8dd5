/* sections.h - the summary's few lines about each event, and the commands that it suggests. */
#pragma once

#include "view/hotspots.h"
#include "view/startup.h"
#include "view/summary.h"
#include "view/waiting.h"

#define SUMMARY_WIDTH 100 /* characters */

/* What the whole run's records add up to, beside its samples. */
struct run_totals {
	uint64_t kernels, unmatched_kernels, transfers, unmatched_transfers;
	double busy_ns, idle_ns; /* of all GPUs; of the steady part, once that is cut out */
	size_t gpus;
	double watts;
};

struct sections {
	const struct view *view;
	const struct summary_options *options;
	struct output *out;
	struct run_totals totals;
	struct waiting waiting;
	struct startup startup;
};

/* Prints a line, with whatever could steer a terminal made harmless. */
PRINTF_LIKE(2, 3) void sections_say(const struct sections *sections, const char *format, ...);

/* Prints "$ perfpipe @command" with @name, if that is not NULL, the options and the input. */
void sections_suggest(const struct sections *sections, const char *command, const char *name,
		      bool with_times);

/* Its share is of @whole. */
void sections_print_row(const struct sections *sections, const struct hotspot *hotspot,
			event_id event, uint64_t whole, bool with_source);

/* The event's title, its heaviest places and a command. The one that @leads says more. */
void sections_print_event(const struct sections *sections, event_id event, size_t limit,
			  bool leads);

/* If a GPU ran out of memory: the line that failed, and who held the memory. */
void sections_print_out_of_memory(const struct sections *sections);

/* The part of the GPU's idle time in which its threads neither ran nor could have. */
uint64_t sections_idle_while_waiting(const struct sections *sections, event_id idle);

/* How much of the waiting that counts was for a free CPU. */
uint64_t sections_runnable_ns(const struct sections *sections);

/* What start-up and the exit took, where they are set apart. The profile must still have them. */
void sections_print_set_apart(const struct sections *sections);
