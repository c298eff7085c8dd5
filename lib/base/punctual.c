#include "base/punctual.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/number.h"

#define SHORTEST_SLICE_NS (100 * NS_PER_US)

void ask_for_prompt_wakeups(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr; /* struct sched_attr, whose header clashes with glibc's */

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0))
		return;
	attr.runtime_ns = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}
