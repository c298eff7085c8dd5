#include "join/gpu/gaps.h"

#include "base/number.h"
#include "base/share.h"
#include "import/gpu/graft.h"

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
	vec_fini(&output->launch_stacks);
}

static void claims_fini(struct claims *claims)
{
	vec_fini(&claims->list);
	intern_fini(&claims->actors);
}

void gaps_fini(struct gaps *gaps)
{
	claims_fini(&gaps->waits);
	for (enum tier tier = 0; tier < TIER_COUNT; tier++)
		claims_fini(&gaps->tiers[tier]);
	*gaps = (struct gaps){ 0 };
}

void gaps_add_sample(struct gaps *gaps, const struct actor *actor, int64_t time_ns,
		     uint64_t weight_ns, enum tier tier)
{
	vec_push(&gaps->tiers[tier].list, (struct claim){ *actor, time_ns, 1, weight_ns });
}

/* Each second has claims of its own, so that a span of whole seconds gets its own idle time. */
static void add_up(struct claims *claims, const struct actor *actor, int64_t start_ns,
		   uint64_t length_ns)
{
	const struct {
		struct actor actor;
		int64_t second;
	} key = { *actor, start_ns / NS_PER_SECOND };
	struct claim *claim = vec_at(&claims->list, intern_add(&claims->actors, KEY_OF(key)));

	if (!claim->count++) {
		claim->actor = *actor;
		claim->time_ns = start_ns;
	}
	claim->weight_ns += length_ns;
}

void gaps_add_wait(struct gaps *gaps, const struct actor *actor, int64_t start_ns,
		   uint64_t length_ns)
{
	add_up(&gaps->waits, actor, start_ns, length_ns);
	gaps->waits_ns += length_ns;
}

void gaps_add_rest(struct gaps *gaps, const struct actor *ended_by, int64_t start_ns,
		   uint64_t length_ns)
{
	add_up(&gaps->tiers[TIER_LAUNCHES], ended_by, start_ns, length_ns);
	gaps->rest_ns += length_ns;
}

/* The stack of a gpu sample, with the marker in place of its kernel. */
static stack_id launch_stack(struct gaps_output *output, stack_id of_work)
{
	stack_id *known = vec_at(&output->launch_stacks, of_work);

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

static void emit(struct gaps_output *output, struct record *rec, const struct claim *claim,
		 stack_id stack, uint64_t weight_ns)
{
	rec->sample.time_ns = claim->time_ns;
	rec->sample.pid = claim->actor.pid;
	rec->sample.tid = claim->actor.tid;
	rec->sample.count = claim->count;
	rec->sample.weight = weight_ns;
	rec->sample.stack = stack;
	rec->sample.comm = claim->actor.comm;
	if (weight_ns)
		sink_put(output->sink, rec);
}

void gaps_settle(struct gaps *gaps, struct gaps_output *output, name_id origin, int64_t device)
{
	struct record rec = { .kind = RECORD_SAMPLE, .origin = origin, .sample = SAMPLE_INIT };
	uint64_t left_ns = gaps->rest_ns;

	rec.sample.event = output->event;
	rec.sample.device = device;
	vec_for_each(&gaps->waits.list, claim)
		emit(output, &rec, claim, claim->actor.stack, claim->weight_ns);
	for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
		struct share share = share_for(&gaps->tiers[tier], left_ns);

		left_ns -= share.amount;
		vec_for_each(&gaps->tiers[tier].list, claim) {
			stack_id stack = claim->actor.stack;

			emit(output, &rec, claim,
			     tier == TIER_LAUNCHES ? launch_stack(output, stack) : stack,
			     share_take(&share, claim->weight_ns));
		}
	}
	gaps_fini(gaps);
}
