/* perf_plan.h - which perf to run, with which flags, and what to try when it refuses them. */
#pragma once

#include "base/install.h"
#include "collect/perf/pace.h"

/* A program of 2 ms gets 20 samples, or 8 of the dearer kind. */
#define FP_FIRST_HZ 9999
#define DWARF_FIRST_HZ 3999

/* That ring holds 500 DWARF samples. With a small one, they are made smaller and fewer. */
#define DWARF_RING_PAGES 2048
#define SMALL_RING_PAGES 256

struct perf_plan {
	struct session *session;
	struct perf_list perfs;
	size_t perf;	       /* the one in use */
	const char *events[3]; /* the user's, then the fallbacks */
	size_t event_count, event;
	bool uses_dwarf, may_give_up_dwarf;
	bool is_user_only;
	unsigned ring_pages;
	unsigned dropped_flags; /* bits, in the order of perf_plan.c's table */
	char event_name[16];	/* of a clock, with its modifier */
	struct pace pace;
};

/* Whether the options leave the kind of stacks to us, and DWARF is the one to try. */
bool perf_plan_prefers_dwarf(const struct session *session);

/* Fails, and says why in @err, if there is no perf or the kernel refuses the targets. */
bool perf_plan_init(struct perf_plan *plan, struct session *session, enum call_graph call_graph,
		    struct error *err);
void perf_plan_fini(struct perf_plan *plan);

/* Starts a perf that writes @path. @pids is ignored for -a and --cgroup. */
struct perf_process *perf_plan_start(struct perf_plan *plan, const char *path,
				     const struct pid_list *pids, struct error *err);

/* Drops the flag, or shrinks the buffer, that @complaints are about. False if they name neither. */
bool perf_plan_adapt(struct perf_plan *plan, struct slice complaints);

/* Moves on to the next event, and after the last to the next perf. False if there is none. */
bool perf_plan_fall_back(struct perf_plan *plan);

/* Once perf has started: records the plan, and notes where it falls short of what was asked for. */
void perf_plan_report(const struct perf_plan *plan);
