#include "collect/runtime/switches.h"

#include <string.h>

#include "base/bisect.h"
#include "base/file.h"
#include "collect/kernel.h"
#include "supervise/process.h"

#define RING_BYTES 8192

void switches_init(struct switches *switches, pid_t tid)
{
	/* A thread that keeps its CPU, or sleeps on, gives no record. */
	int cpu = process_runnable_on(tid);

	*switches = (struct switches){ .tid = tid };
	vec_push(switches,
		 (struct thread_switch){ 0, tid, cpu, cpu < 0 ? SWITCH_SLEPT : SWITCH_RAN });
}

void switches_fini(struct switches *switches)
{
	switch_ring_fini(&switches->ring);
	vec_fini(switches);
}

bool switches_open_ring(struct switches *switches)
{
	AUTO_CLOSE int fd = kernel_open_switch_log(switches->tid, KERNEL_ANY_CPU);

	return fd >= 0 && switch_ring_init(&switches->ring, fd, RING_BYTES);
}

/* They come CPU by CPU, so one may be older than the last. */
void switches_add(struct switches *switches, struct thread_switch added)
{
	size_t place = (size_t)(switches_at(switches, added.time_ns) - switches->items) + 1;

	vec_push(switches, added);
	memmove(&switches->items[place + 1], &switches->items[place],
		(switches->len - place - 1) * sizeof(added));
	switches->items[place] = added;
}

void switches_update(struct switches *switches, int64_t oldest_ns)
{
	struct thread_switch next;

	for (switch_ring_begin(&switches->ring); switch_ring_next(&switches->ring, &next);)
		vec_push(switches, next);

	const struct thread_switch *first = switches_at(switches, oldest_ns);

	switches->len -= (size_t)(first - switches->items);
	memmove(switches->items, first, switches->len * sizeof(*first));
}

const struct thread_switch *switches_at(const struct switches *switches, int64_t time_ns)
{
	size_t after = vec_bisect(switches, item, item->time_ns <= time_ns);

	return &switches->items[after ? after - 1 : 0];
}

const struct thread_switch *switches_next(const struct switches *switches,
					  const struct thread_switch *last, int64_t time_ns)
{
	const struct thread_switch *next = last + 1;

	return next < switches->items + switches->len && next->time_ns <= time_ns ? next : NULL;
}

int64_t switches_preempted_ns(const struct switches *switches, int64_t after_ns, int64_t end_ns)
{
	const struct thread_switch *last = switches_at(switches, after_ns), *next;
	int64_t waited_ns = 0;

	for (; (next = switches_next(switches, last, end_ns)); last = next)
		if (last->kind == SWITCH_PREEMPTED)
			waited_ns += next->time_ns - last->time_ns;
	return waited_ns;
}
