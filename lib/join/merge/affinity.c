#include "join/merge/affinity.h"

#include <math.h>

#include "base/number.h"

/* At 999 Hz, every sighting of a running thread has a sample this near. */
#define SAME_MOMENT_NS (510 * NS_PER_US)

/* A function that is in fewer pairs counts with the rest of its binary. */
#define ENOUGH_FOR_FUNCTION 5

/* The log of how many times better than chance the lines must predict the leaves. */
#define TELLING_GAIN 5.0

void affinity_fini(struct affinity *affinity)
{
	intern_fini(&affinity->lines);
	intern_fini(&affinity->leaves);
	vec_fini(&affinity->line_of_stack);
	vec_fini(&affinity->leaf_of_stack);
	vec_fini(&affinity->pairs);
	map_fini(&affinity->function_pairs);
	map_fini(&affinity->together);
	vec_fini(&affinity->line_pairs);
	vec_fini(&affinity->leaf_pairs);
	vec_fini(&affinity->best_chance);
}

/* The innermost frame, with the innermost that has a line: rbspy gives C functions none. */
static uint64_t line_key(const struct catalog *cat, stack_id runtime)
{
	struct stack stack = catalog_stack(cat, runtime);
	size_t depth = stack.depth;

	while (depth && !catalog_frame(cat, stack.frames[depth - 1])->line)
		depth--;
	return map_key(depth ? stack.frames[depth - 1] : 0,
		       stack.depth ? stack.frames[stack.depth - 1] : 0);
}

uint32_t affinity_line(struct affinity *affinity, stack_id runtime)
{
	uint32_t *line = vec_at(&affinity->line_of_stack, runtime);

	if (!*line) {
		uint64_t key = line_key(affinity->cat, runtime);

		*line = intern_add(&affinity->lines, KEY_OF(key)) + 1;
	}
	return *line - 1;
}

uint64_t affinity_function(const struct affinity *affinity, stack_id perf)
{
	struct stack stack = catalog_stack(affinity->cat, perf);

	if (!stack.depth)
		return 0;

	const struct frame *leaf = catalog_frame(affinity->cat, stack.frames[stack.depth - 1]);

	return map_key(leaf->symbol, leaf->dso);
}

static dso_id binary_of(const struct affinity *affinity, const struct sample *sample)
{
	return (dso_id)affinity_function(affinity, sample->stack);
}

static leaf_id leaf_of(struct affinity *affinity, stack_id perf)
{
	uint32_t *leaf = vec_at(&affinity->leaf_of_stack, perf);

	if (!*leaf) {
		uint64_t key = affinity_function(affinity, perf);
		const uint64_t *pairs = map_get(&affinity->function_pairs, key);

		if (!pairs || *pairs < ENOUGH_FOR_FUNCTION)
			key = map_key(0, (dso_id)key);
		*leaf = intern_add(&affinity->leaves, KEY_OF(key)) + 1;
	}
	return *leaf - 1;
}

/* Whether the thread went from one binary to another just before sample @next, and stayed. */
static bool is_turning_point(const struct affinity *affinity, const struct sample_list *perf,
			     size_t next)
{
	if (next < 2 || next + 2 > perf->len)
		return false;

	const struct sample *four = &perf->items[next - 2];

	return four[3].time_ns - four[0].time_ns <= 8 * SAME_MOMENT_NS &&
	       binary_of(affinity, &four[0]) == binary_of(affinity, &four[1]) &&
	       binary_of(affinity, &four[1]) != binary_of(affinity, &four[2]) &&
	       binary_of(affinity, &four[2]) == binary_of(affinity, &four[3]);
}

static const struct sample *sample_near(const struct affinity *affinity,
					const struct sample_list *perf, int64_t time_ns)
{
	size_t next = sample_list_seek(perf, time_ns);
	int64_t before_ns = next ? time_ns - perf->items[next - 1].time_ns : INT64_MAX;
	int64_t after_ns = next < perf->len ? perf->items[next].time_ns - time_ns : INT64_MAX;

	if (MIN(before_ns, after_ns) > SAME_MOMENT_NS || is_turning_point(affinity, perf, next))
		return NULL;
	return &perf->items[before_ns < after_ns ? next - 1 : next];
}

void affinity_learn(struct affinity *affinity, const struct sample_list *perf,
		    const struct sample_list *sightings)
{
	vec_for_each(sightings, sighting) {
		const struct sample *sample = sample_near(affinity, perf, sighting->time_ns);

		/* One that stands for several need not be from the moment of any. */
		if (!sample || sighting->count != 1)
			continue;

		struct affinity_pair pair = { affinity_line(affinity, sighting->stack),
					      sample->stack };

		vec_push(&affinity->pairs, pair);
		++*map_put(&affinity->function_pairs, affinity_function(affinity, sample->stack));
	}
}

/* With few pairs, a line is taken to be much like the program as a whole. */
static double chance(double together, double line_pairs, double overall, double doubt)
{
	return (together + doubt * overall) / (line_pairs + doubt);
}

/* How much better the leaf of each pair is predicted from the other pairs, given its line. */
static double gain_at(const struct affinity *affinity, double doubt)
{
	const struct map_entry *entry;
	double gain = 0;

	for (size_t position = 0; (entry = map_next(&affinity->together, &position));) {
		double together = (double)entry->value;
		double line_pairs = affinity->line_pairs.items[entry->key >> 32];
		double overall = (affinity->leaf_pairs.items[(leaf_id)entry->key] - 1) /
				 (double)affinity->pairs.len;

		if (overall > 0)
			gain += together *
				log(chance(together - 1, line_pairs - 1, overall, doubt) / overall);
	}
	return gain;
}

static double chance_of(const struct affinity *affinity, uint32_t line, leaf_id leaf)
{
	const uint64_t *together = map_get(&affinity->together, map_key(line, leaf));

	return chance(together ? (double)*together : 0,
		      line < affinity->line_pairs.len ? affinity->line_pairs.items[line] : 0,
		      affinity->leaf_pairs.items[leaf] / (double)affinity->pairs.len,
		      affinity->doubt);
}

void affinity_settle(struct affinity *affinity)
{
	static const double doubts[] = { 0.25, 1, 4, 16, 64 };
	double best_gain = TELLING_GAIN;
	const struct map_entry *entry;

	vec_for_each(&affinity->pairs, pair) {
		leaf_id leaf = leaf_of(affinity, pair->perf);

		++*map_put(&affinity->together, map_key(pair->line, leaf));
		++*vec_at(&affinity->line_pairs, pair->line);
		++*vec_at(&affinity->leaf_pairs, leaf);
	}
	for (size_t i = 0; i < ARRAY_LEN(doubts); i++) {
		double gain = gain_at(affinity, doubts[i]);

		if (gain > best_gain) {
			best_gain = gain;
			affinity->doubt = doubts[i];
		}
	}
	for (size_t position = 0; (entry = map_next(&affinity->together, &position));) {
		leaf_id leaf = (leaf_id)entry->key;
		double *best = vec_at(&affinity->best_chance, leaf);

		*best = MAX(*best, chance_of(affinity, (uint32_t)(entry->key >> 32), leaf));
	}
}

bool affinity_leaf(struct affinity *affinity, stack_id perf, leaf_id *leaf)
{
	*leaf = leaf_of(affinity, perf);
	return *leaf < affinity->leaf_pairs.len;
}

double affinity_between(const struct affinity *affinity, uint32_t line, leaf_id leaf)
{
	return chance_of(affinity, line, leaf) / affinity->best_chance.items[leaf];
}
