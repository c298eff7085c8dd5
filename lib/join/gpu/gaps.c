#include "join/gpu/gaps.h"

#include "base/number.h"
#include "base/share.h"
#include "join/gpu/graft.h"

void gaps_output_init(struct gaps_output *output, struct sink *sink)
{
	*output = (struct gaps_output){
		.sink = sink,
		.event = catalog_add_event(sink->cat, SLICE(EVENT_GPU_IDLE), SLICE(UNIT_NS)),
		.marker = catalog_add_symbol(sink->cat, SLICE("[waiting for this launch]"),
					     FRAME_MARKER),
	};
}

void gaps_output_fini(struct gaps_output *output)
{
	vec_fini(&output->wait_stacks);
}

void gaps_fini(struct gaps *gaps)
{
	for (enum tier tier = 0; tier < TIER_COUNT; tier++)
		vec_fini(&gaps->tiers[tier].list);
	intern_fini(&gaps->waiters);
	*gaps = (struct gaps){ 0 };
}

void gaps_add_sample(struct gaps *gaps, const struct actor *actor, int64_t time_ns,
		     uint64_t weight_ns, enum tier tier)
{
	vec_push(&gaps->tiers[tier].list, (struct claim){ *actor, time_ns, 1, weight_ns });
}

void gaps_add_gap(struct gaps *gaps, const struct actor *ended_by, int64_t start_ns,
		  uint64_t length_ns)
{
	uint32_t waiter = intern_add(&gaps->waiters, KEY_OF(*ended_by));
	struct claim *claim = vec_at(&gaps->tiers[TIER_WAITS].list, waiter);

	if (!claim->count++) {
		claim->actor = *ended_by;
		claim->time_ns = start_ns;
	}
	claim->weight_ns += length_ns;
	gaps->length_ns += length_ns;
}

void gaps_move_samples(struct gaps *to, struct gaps *from)
{
	for (enum tier tier = 0; tier < TIER_WAITS; tier++) {
		vec_for_each(&from->tiers[tier].list, claim)
			vec_push(&to->tiers[tier].list, *claim);
		from->tiers[tier].list.len = 0;
	}
}

/* The stack of a gpu sample, with the marker in place of its kernel. */
static stack_id wait_stack(struct gaps_output *output, stack_id of_work)
{
	stack_id *known = vec_at(&output->wait_stacks, of_work);

	if (!*known) {
		struct stack stack = catalog_stack(output->sink->cat, of_work);

		stack.depth -= stack.depth > 0;
		*known = graft_leaf(output->sink->cat, stack, output->marker);
	}
	return *known;
}

/*
 * Claims get no more than they weigh, and less where threads ran side by side. A shortfall of
 * under one sample is only the sampling's grain, so it is theirs too.
 */
static struct share share_for(const struct claims *claims, uint64_t left_ns)
{
	uint64_t sum_ns = 0, grain_ns = 0;

	vec_for_each(&claims->list, claim) {
		sum_ns = number_add(sum_ns, claim->weight_ns);
		grain_ns = MAX(grain_ns, claim->weight_ns);
	}
	return (struct share){ number_add(sum_ns, grain_ns) > left_ns ? left_ns : sum_ns, sum_ns };
}

void gaps_settle(struct gaps *gaps, struct gaps_output *output, name_id origin, int64_t device)
{
	struct record rec = { .kind = RECORD_SAMPLE, .origin = origin, .sample = SAMPLE_INIT };
	uint64_t left_ns = gaps->length_ns;

	rec.sample.event = output->event;
	rec.sample.device = device;
	for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
		struct share share = share_for(&gaps->tiers[tier], left_ns);

		left_ns -= share.amount;
		vec_for_each(&gaps->tiers[tier].list, claim) {
			const struct actor *actor = &claim->actor;

			rec.sample.weight = share_take(&share, claim->weight_ns);
			if (!rec.sample.weight)
				continue;
			rec.sample.time_ns = claim->time_ns;
			rec.sample.pid = actor->pid;
			rec.sample.tid = actor->tid;
			rec.sample.count = claim->count;
			rec.sample.stack = tier == TIER_WAITS ? wait_stack(output, actor->stack)
							      : actor->stack;
			rec.sample.comm = actor->comm;
			sink_put(output->sink, &rec);
		}
	}
	gaps_fini(gaps);
}
