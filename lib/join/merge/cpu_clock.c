#include "join/merge/cpu_clock.h"

#include "base/number.h"

/* A longer gap between two samples of cycles or the like is taken to be mostly sleep. */
#define LONGEST_GAP_NS (10 * NS_PER_MS)

#define LONGEST_PERIOD_NS NS_PER_SECOND

void cpu_clock_init(struct cpu_clock *clock, struct sample_list samples, bool in_ns)
{
	clock->samples = samples;
	clock->before_ns = xcalloc(samples.len + 1, sizeof(*clock->before_ns));
	for (size_t i = 0; i < samples.len; i++) {
		const struct sample *sample = &samples.items[i];
		int64_t share_ns = LONGEST_GAP_NS;

		if (in_ns)
			share_ns = (int64_t)MIN(sample->weight, (uint64_t)LONGEST_PERIOD_NS);
		else if (i)
			share_ns = MIN(share_ns, sample->time_ns - sample[-1].time_ns);
		clock->before_ns[i + 1] = clock->before_ns[i] + share_ns;
	}
}

void cpu_clock_fini(struct cpu_clock *clock)
{
	free(clock->before_ns);
}

static int64_t half_share(const struct cpu_clock *clock, size_t index)
{
	return (clock->before_ns[index + 1] - clock->before_ns[index]) / 2;
}

int64_t cpu_clock_read(const struct cpu_clock *clock, int64_t time_ns)
{
	const struct sample *samples = clock->samples.items;
	size_t next = sample_list_seek(&clock->samples, time_ns);
	int64_t used_ns = clock->before_ns[next];

	if (next < clock->samples.len)
		used_ns += MAX(0, half_share(clock, next) - (samples[next].time_ns - time_ns));
	if (next)
		used_ns -=
			MAX(0, half_share(clock, next - 1) - (time_ns - samples[next - 1].time_ns));
	return used_ns;
}

int64_t cpu_clock_sampled(const struct cpu_clock *clock, int64_t start_ns, int64_t end_ns)
{
	return clock->before_ns[sample_list_seek(&clock->samples, end_ns)] -
	       clock->before_ns[sample_list_seek(&clock->samples, start_ns)];
}
