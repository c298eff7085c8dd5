/*
 * cpu_usage.h - the CPU time that the targets have used, by which the rate steps down.
 *
 * The kernel starts a whole period anew in each process, so a slow rate misses much of a script or
 * a build that is made of brief ones. Their time is therefore discounted, which keeps the rate up
 * for longer, and still not for ever.
 */
#pragma once

#include "base/map.h"
#include "supervise/session.h"

struct cpu_usage {
	struct session *session;
	int timer_fd; /* or -1: then the time that passes stands in for the CPU time of all */
	int64_t origin_ns;
	int64_t lasting_ns; /* used by the processes that lived to be looked at */
	struct map last_ns; /* by pid: what it had used at the last look */
};

/* Call it before the command runs. */
void cpu_usage_init(struct cpu_usage *usage, struct session *session);
void cpu_usage_fini(struct cpu_usage *usage);

/* All that the command has used, or UNKNOWN if it is not what is recorded. */
int64_t cpu_usage_total_ns(const struct cpu_usage *usage);

/* What has been used since the last reset, with the discount. Call it every tick or so. */
int64_t cpu_usage_discounted_ns(struct cpu_usage *usage);
void cpu_usage_reset(struct cpu_usage *usage);
