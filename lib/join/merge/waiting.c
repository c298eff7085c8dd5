#include "join/merge/waiting.h"

#include "base/number.h"
#include "join/merge/cpu_clock.h"

/* Fewer samples than this prove nothing. */
#define ENOUGH_SAMPLES 10

#define TELLING_SHARE_OF_WAITS 0.2
#define TELLING_RATIO_TO_PERF 2.0

/* A sample of perf's this near to a sighting is taken to be of the same activity. */
#define SAME_MOMENT_NS NS_PER_MS

/* A stack waits if it is this much less busy than is usual, where so many hits were due. */
#define WAITING_BUSYNESS 0.1
#define ENOUGH_HITS_DUE 4.0

static bool is_named_for_waiting(struct slice name)
{
	static const char *const parts[] = { "sleep", "Sleep", "wait", "Wait", ".park" };
	static const char *const starts[] = { "select", "poll", "epoll", "accept" };

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (slice_search(name, slice_of(parts[i])))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		struct slice rest = name;

		if (slice_strip_prefix(&rest, slice_of(starts[i])) &&
		    (!rest.len || *rest.ptr == ' '))
			return true;
	}
	return false;
}

/* The leaf, or its caller if the leaf is a C function that rbspy could not name. */
static struct slice innermost_name(const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);

	while (stack.depth--) {
		struct slice name =
			catalog_name(cat, catalog_frame(cat, stack.frames[stack.depth])->symbol);

		if (!slice_starts_with(name, SLICE("(unknown)")))
			return name;
	}
	return SLICE("");
}

bool waiting_is_evident(struct catalog *cat, const struct merge_process *process,
			struct buf *evidence)
{
	struct sample_totals runtime = sample_list_totals(&process->runtime);
	struct sample_totals perf = sample_list_totals(&process->perf);
	struct slice example = { 0 };
	uint64_t example_weight = 0;
	double waits = 0;

	if (runtime.count < ENOUGH_SAMPLES)
		return false;
	vec_for_each(&process->runtime, sample) {
		struct slice name = innermost_name(cat, sample->stack);

		if (!is_named_for_waiting(name))
			continue;
		waits += (double)sample->weight;
		if (sample->weight >= example_weight) {
			example = name;
			example_weight = sample->weight;
		}
	}
	if (waits > TELLING_SHARE_OF_WAITS * (double)runtime.weight) {
		buf_printf(evidence, "%.0f%% are in functions such as %.*s",
			   100 * waits / (double)runtime.weight, SLICE_ARGS(example));
		return true;
	}
	if (!process->perf_in_ns || !perf.count ||
	    (double)runtime.weight < TELLING_RATIO_TO_PERF * (double)perf.weight)
		return false;
	buf_printf(evidence, "they add up to %.2f s where perf measured %.2f s",
		   (double)runtime.weight / NS_PER_SECOND, (double)perf.weight / NS_PER_SECOND);
	return true;
}

struct watch {
	double watched_ns, running_ns;
};

static double busyness(const struct watch *watch)
{
	return MIN(watch->running_ns / watch->watched_ns, 1.0);
}

void waiting_remove_sleep(struct merge_process *process)
{
	SCOPED(cpu_clock) clock;
	SCOPED(intern) stacks = { 0 };
	AUTO_FREE struct watch *watches = xcalloc(process->runtime.len, sizeof(*watches));
	double running_ns = 0, usual = 0;
	size_t kept = 0;

	cpu_clock_init(&clock, process->perf, process->perf_in_ns);
	vec_for_each(&process->runtime, sample) {
		struct watch *watch = &watches[intern_add(&stacks, KEY_OF(sample->stack))];

		watch->watched_ns += 2 * SAME_MOMENT_NS;
		watch->running_ns += (double)cpu_clock_sampled(
			&clock, sample->time_ns - SAME_MOMENT_NS, sample->time_ns + SAME_MOMENT_NS);
	}
	/* On a crowded machine even a stack that never sleeps is running only part of the time. */
	for (uint32_t i = 0; i < intern_count(&stacks); i++) {
		running_ns += watches[i].running_ns;
		usual += watches[i].running_ns * busyness(&watches[i]);
	}
	if (running_ns <= 0)
		return;
	usual /= running_ns;

	double period_ns = (double)clock.before_ns[process->perf.len] / (double)process->perf.len;

	vec_for_each(&process->runtime, sample) {
		const struct watch *watch = &watches[intern_find(&stacks, KEY_OF(sample->stack))];

		if (busyness(watch) >= WAITING_BUSYNESS * usual ||
		    watch->watched_ns * usual < ENOUGH_HITS_DUE * period_ns)
			process->runtime.items[kept++] = *sample;
	}
	process->runtime.len = kept;
}
