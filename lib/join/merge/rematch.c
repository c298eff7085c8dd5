#include "join/merge/rematch.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "import/stacks/source.h"

/* The tries are this much CPU time apart, so that each mostly finds another sighting. */
#define STEP_NS DEFAULT_PERIOD_NS

/* How many steps to each side a sample may go, and may go if no line that near suits it. */
#define NEAR_STEPS 6
#define FAR_STEPS 100
#define UNSUITED 0.2

/* A piece of a thread's CPU time, with the nearest sighting. */
struct step {
	const struct sample *sighting; /* or NULL */
	uint32_t line;
	name_id comm;
};

struct line_life {
	size_t first, end; /* steps */
};

/* A sample that may move. */
struct seeker {
	size_t index;
	struct step nearest;
	size_t home; /* its step */
	leaf_id leaf;
};

struct rematch {
	struct affinity *affinity;
	VEC(struct step) steps;
	VEC(struct line_life) lives; /* by line */
};

static void rematch_fini(struct rematch *rematch)
{
	vec_fini(&rematch->steps);
	vec_fini(&rematch->lives);
}

static struct step step_of(struct rematch *rematch, const struct sample *sample,
			   const struct sample *sighting)
{
	uint32_t line = sighting ? affinity_line(rematch->affinity, sighting->stack) : 0;

	return (struct step){ sighting, line, sample->comm };
}

static void add_step(struct rematch *rematch, struct step step)
{
	struct line_life *life = vec_at(&rematch->lives, step.line);

	if (step.sighting) {
		life->first = life->end ? life->first : rematch->steps.len;
		life->end = rematch->steps.len + 1;
	}
	vec_push(&rematch->steps, step);
}

/* Attempt 0 is the nearest sighting. The others go to each side in turn. NULL if there is none. */
static const struct step *candidate(const struct rematch *rematch, const struct seeker *seeker,
				    size_t attempt)
{
	size_t home = seeker->home, distance = (attempt + 1) / 2;
	size_t index = (attempt + seeker->index) % 2 ? home + distance : home - distance;

	if (!attempt)
		return &seeker->nearest;
	if (index >= rematch->steps.len)
		return NULL;

	const struct step *step = &rematch->steps.items[index];
	const struct line_life *life = &rematch->lives.items[step->line];
	/* A line that is seen only long before, or only long after, is of another phase. */
	bool is_current = life->first <= home + NEAR_STEPS && life->end + NEAR_STEPS > home;

	return step->sighting && step->comm == seeker->nearest.comm && is_current ? step : NULL;
}

static double fit(const struct rematch *rematch, const struct seeker *seeker, size_t attempt)
{
	const struct step *step = candidate(rematch, seeker, attempt);

	return step ? affinity_between(rematch->affinity, step->line, seeker->leaf) : 0;
}

static double best_fit(const struct rematch *rematch, const struct seeker *seeker, size_t steps)
{
	double best = 0;

	for (size_t attempt = 0; attempt <= 2 * steps; attempt++)
		best = MAX(best, fit(rematch, seeker, attempt));
	return best;
}

/* From 0 up to 1, and the same for the same input, so that a merge can be repeated. */
static double draw(const struct seeker *seeker, size_t attempt)
{
	uint32_t bits = (uint32_t)XXH3_64bits_withSeed(&seeker->index, sizeof(size_t), attempt);

	return bits / (UINT32_MAX + 1.0);
}

static const struct sample *choose(const struct rematch *rematch, const struct seeker *seeker)
{
	double best = best_fit(rematch, seeker, NEAR_STEPS);
	size_t attempt = 0;

	if (best < UNSUITED)
		best = best_fit(rematch, seeker, FAR_STEPS);
	/* This ends at the best one, if not before. */
	while (fit(rematch, seeker, attempt) <= draw(seeker, attempt) * best)
		attempt++;
	return candidate(rematch, seeker, attempt)->sighting;
}

void rematch_thread(struct affinity *affinity, const struct cpu_clock *clock,
		    const struct sample **sightings)
{
	const struct sample_list *samples = &clock->samples;
	SCOPED(rematch) rematch = { .affinity = affinity };

	if (!affinity_is_telling(affinity))
		return;
	for (size_t i = 0; i < samples->len; i++)
		while ((int64_t)rematch.steps.len * STEP_NS < clock->before_ns[i + 1])
			add_step(&rematch, step_of(&rematch, &samples->items[i], sightings[i]));
	for (size_t i = 0; i < samples->len; i++) {
		struct seeker seeker = {
			.index = i,
			.nearest = step_of(&rematch, &samples->items[i], sightings[i]),
			.home = (size_t)(clock->before_ns[i] / STEP_NS),
		};

		if (sightings[i] && affinity_leaf(affinity, samples->items[i].stack, &seeker.leaf))
			sightings[i] = choose(&rematch, &seeker);
	}
}
