/* switches.h - when one thread lately came onto a CPU and left it. */
#pragma once

#include "base/mem.h"
#include "collect/runtime/switch_ring.h"

struct switches {
	pid_t tid;
	struct switch_ring ring;     /* empty if the switches are added from elsewhere */
	struct thread_switch *items; /* in order of time; the first is the state to start from */
	size_t len;
	size_t cap;
};

void switches_init(struct switches *switches, pid_t tid);
void switches_fini(struct switches *switches);

/* Gives it a ring of its own. That needs no more rights than sampling the thread does. */
bool switches_open_ring(struct switches *switches);

void switches_add(struct switches *switches, struct thread_switch added);

/* Adds those in its ring, and forgets all but the last of those before @oldest_ns. */
void switches_update(struct switches *switches, int64_t oldest_ns);

/* The last one at or before @time_ns, or else the first. Borrowed until the next update. */
const struct thread_switch *switches_at(const struct switches *switches, int64_t time_ns);

/* The time that it waited after being preempted, in waits that ended between these times. */
int64_t switches_preempted_ns(const struct switches *switches, int64_t after_ns, int64_t end_ns);

/* The one after @last, or NULL if there is none by @time_ns. */
const struct thread_switch *switches_next(const struct switches *switches,
					  const struct thread_switch *last, int64_t time_ns);
