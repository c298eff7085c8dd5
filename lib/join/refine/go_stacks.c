#include "join/refine/go_stacks.h"

/* From a thread's first sample by frame pointers to its last. */
struct sampled_period {
	int64_t first_ns, last_ns;
};

enum verdict { VERDICT_UNKNOWN, VERDICT_STAYS, VERDICT_MOVES };

void go_stacks_fini(struct go_stacks *go)
{
	intern_fini(&go->threads);
	vec_fini(&go->periods);
	vec_fini(&go->verdicts);
}

static bool moves_to_thread_stack(struct slice symbol)
{
	static const char *const movers[] = { "runtime.systemstack", "runtime.asmcgocall",
					      "runtime.nanotime1", "runtime.walltime", "time.now" };

	slice_strip_suffix(&symbol, SLICE(".abi0"));
	for (size_t i = 0; i < ARRAY_LEN(movers); i++)
		if (slice_equal(symbol, slice_of(movers[i])))
			return true;
	return false;
}

static bool has_moved(struct go_stacks *go, const struct catalog *cat, stack_id id)
{
	uint8_t *verdict = vec_at(&go->verdicts, id);

	if (*verdict == VERDICT_UNKNOWN) {
		struct stack stack = catalog_stack(cat, id);

		*verdict = VERDICT_STAYS;
		for (size_t i = 0; i < stack.depth; i++)
			if (moves_to_thread_stack(
				    catalog_name(cat, catalog_frame(cat, stack.frames[i])->symbol)))
				*verdict = VERDICT_MOVES;
	}
	return *verdict == VERDICT_MOVES;
}

bool go_stacks_wants(struct go_stacks *go, const struct catalog *cat, const struct sample *sample)
{
	uint32_t number = intern_add(&go->threads, KEY_OF(sample->tid));

	if (number == go->periods.len)
		vec_push(&go->periods, (struct sampled_period){ .first_ns = sample->time_ns });
	go->periods.items[number].last_ns = sample->time_ns;
	return has_moved(go, cat, sample->stack);
}

bool go_stacks_replaces(struct go_stacks *go, const struct catalog *cat,
			const struct sample *sample)
{
	uint32_t number =
		go->periods.len ? intern_find(&go->threads, KEY_OF(sample->tid)) : INTERN_ABSENT;

	if (number == INTERN_ABSENT)
		return false;

	const struct sampled_period *period = &go->periods.items[number];

	return sample->time_ns >= period->first_ns && sample->time_ns <= period->last_ns &&
	       has_moved(go, cat, sample->stack);
}
