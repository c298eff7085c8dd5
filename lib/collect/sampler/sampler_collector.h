/* sampler_collector.h - preloads the in-process sampler into the command, and tells it what to do.
 */
#pragma once

#include "collect/doctor.h"
#include "supervise/collector.h"

/* Whether the options ask for the sampler, and it is installed where it can be preloaded. */
bool sampler_is_wanted(const struct session *session);

/* Whether it could be preloaded at all. If not, fills @err. */
bool sampler_is_installed(struct error *err);

/* Whether process @pid is writing samples now, so that perf's stacks of it go unused. */
bool sampler_has_process(const struct session *session, pid_t pid);

struct collector *sampler_collector_new(struct session *session);

void sampler_check(struct doctor *doctor);
