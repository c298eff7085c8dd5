#include "join/merge/scale.h"

#include "base/number.h"
#include "base/share.h"
#include "import/stacks/source.h"

#define MINUTE_NS (60 * NS_PER_SECOND)

/* One runtime stack in one thread. It has no padding, as it is a key. */
struct row {
	int64_t tid;
	uint64_t group;
	stack_id stack;
	name_id comm;
};

/* perf's samples of one thread in one minute of the clock. */
struct minute {
	int64_t first_ns;
	uint64_t weight;
};

/* A process or a thread, whose rows are scaled together. */
struct group {
	uint32_t process;
	uint64_t count, weight; /* perf's */
	VEC(uint32_t) rows;
	VEC(struct minute) minutes; /* of a thread */
};

struct heaviest_comm {
	name_id comm;
	uint64_t weight;
};

struct scaler {
	const struct merge_inputs *inputs;
	struct sink *out;
	struct intern group_keys, rows;
	VEC(struct group) groups;
	VEC(uint64_t) row_weights;
	struct map minute_places; /* by group and minute, to an index + 1 */

	/* What perf calls each thread, and under an UNKNOWN tid each process. */
	struct intern threads;
	VEC(struct heaviest_comm) comms;
	struct map comm_weights; /* by thread and comm */
};

struct scaler *scaler_new(const struct merge_inputs *inputs, struct sink *out)
{
	struct scaler *scaler = xcalloc(1, sizeof(*scaler));

	scaler->inputs = inputs;
	scaler->out = out;
	return scaler;
}

void scaler_free(struct scaler *scaler)
{
	if (!scaler)
		return;
	vec_for_each(&scaler->groups, group) {
		vec_fini(&group->rows);
		vec_fini(&group->minutes);
	}
	map_fini(&scaler->minute_places);
	vec_fini(&scaler->groups);
	intern_fini(&scaler->group_keys);
	intern_fini(&scaler->rows);
	vec_fini(&scaler->row_weights);
	intern_fini(&scaler->threads);
	vec_fini(&scaler->comms);
	map_fini(&scaler->comm_weights);
	free(scaler);
}

struct remainder {
	unsigned __int128 value;
	size_t index;
};

static int compare_remainders(const void *left, const void *right)
{
	const struct remainder *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: COMPARE(a->index, b->index);
}

/*
 * Splits @total into whole @parts in proportion to their values now. They then add up to exactly
 * @total, unless all were 0. A tie goes to the earlier part.
 */
static void apportion(uint64_t *parts, size_t count, uint64_t total)
{
	unsigned __int128 sum = 0;
	uint64_t left = total;

	for (size_t i = 0; i < count; i++)
		sum += parts[i];
	if (!sum)
		return;

	AUTO_FREE struct remainder *remainders = xcalloc(count, sizeof(*remainders));

	for (size_t i = 0; i < count; i++) {
		unsigned __int128 product = (unsigned __int128)parts[i] * total;

		parts[i] = (uint64_t)(product / sum);
		remainders[i] = (struct remainder){ product % sum, i };
		left -= parts[i];
	}
	qsort(remainders, count, sizeof(*remainders), compare_remainders);
	for (size_t i = 0; i < left; i++)
		parts[remainders[i].index]++;
}

static uint32_t thread_number(struct intern *threads, uint32_t process, int64_t tid)
{
	const int64_t key[] = { process, tid };

	return intern_add(threads, KEY_OF(key));
}

static void count_comm(struct scaler *scaler, const struct held_sample *held, int64_t tid)
{
	uint32_t thread = thread_number(&scaler->threads, held->process, tid);
	uint64_t *weight = map_put(&scaler->comm_weights, map_key(thread, held->sample.comm));
	struct heaviest_comm *best = vec_at(&scaler->comms, thread);

	*weight = number_add(*weight, held->sample.weight);
	if (*weight >= best->weight)
		*best = (struct heaviest_comm){ held->sample.comm, *weight };
}

static name_id comm_of(struct scaler *scaler, uint32_t process, int64_t tid)
{
	return vec_at(&scaler->comms, thread_number(&scaler->threads, process, tid))->comm;
}

static void count_minute(struct scaler *scaler, uint32_t number, const struct sample *sample)
{
	struct group *group = &scaler->groups.items[number];
	uint64_t *place = map_put(&scaler->minute_places,
				  map_key(number, (uint32_t)(sample->time_ns / MINUTE_NS)));

	if (!*place) {
		vec_push(&group->minutes, (struct minute){ .first_ns = sample->time_ns });
		*place = group->minutes.len;
	}

	struct minute *minute = &group->minutes.items[*place - 1];

	minute->first_ns = MIN(minute->first_ns, sample->time_ns);
	minute->weight = number_add(minute->weight, sample->weight);
}

void scaler_add(struct scaler *scaler, const struct held_sample *held, bool by_thread)
{
	const struct sample *sample = &held->sample;
	uint32_t number = thread_number(&scaler->group_keys, held->process,
					by_thread ? sample->tid : UNKNOWN);
	struct group *group = vec_at(&scaler->groups, number);

	group->process = held->process;
	if (!held->is_runtime) {
		group->count = number_add(group->count, sample->count);
		group->weight = number_add(group->weight, sample->weight);
		count_comm(scaler, held, UNKNOWN);
		if (sample->tid != UNKNOWN)
			count_comm(scaler, held, sample->tid);
		if (by_thread && time_is_sane(sample->time_ns))
			count_minute(scaler, number, sample);
		return;
	}

	struct row key = { sample->tid, number, sample->stack, sample->comm };
	uint32_t row = intern_add(&scaler->rows, KEY_OF(key));
	uint64_t *weight = vec_at(&scaler->row_weights, row);

	if (!*weight)
		vec_push(&group->rows, row);
	*weight = number_add(*weight, MAX(sample->weight, 1));
}

static struct sample sample_of_row(struct scaler *scaler, uint32_t process, const struct row *row)
{
	struct catalog *cat = scaler->out->cat;
	struct stack stack = catalog_stack(cat, row->stack);
	struct sample sample = SAMPLE_INIT;

	sample.pid = scaler->inputs->processes.items[process].pid;
	sample.tid = row->tid;
	sample.event = scaler->inputs->event;
	sample.stack = row->stack;
	sample.comm = comm_of(scaler, process, row->tid) ?: row->comm;
	sample.comm = sample.comm ?: comm_of(scaler, process, UNKNOWN);
	/* Folded stacks often start with the comm already. */
	if (!row->comm && stack.depth > 1 &&
	    catalog_frame(cat, stack.frames[0])->symbol == sample.comm)
		sample.stack = catalog_add_stack(cat, stack.frames + 1, stack.depth - 1);
	return sample;
}

/* Spreads @whole over the minutes in which its thread ran, as --max-disk keeps totals by those. */
static void put_row(struct scaler *scaler, const struct group *group, struct sample whole)
{
	name_id origin = scaler->inputs->processes.items[group->process].perf.origin;
	struct share counts = { .amount = whole.count }, weights = { whole.weight, whole.count };

	vec_for_each(&group->minutes, minute)
		counts.parts = number_add(counts.parts, minute->weight);
	vec_for_each(&group->minutes, minute) {
		struct sample part = whole;

		part.time_ns = minute->first_ns;
		part.count = share_take(&counts, minute->weight);
		if (!part.count)
			continue;
		part.weight = share_take(&weights, part.count);
		sample_put(scaler->out, origin, &part);
	}
	if (!group->minutes.len && whole.count)
		sample_put(scaler->out, origin, &whole);
}

static void put_group(struct scaler *scaler, const struct group *group)
{
	size_t rows = group->rows.len;
	AUTO_FREE uint64_t *counts = xcalloc(rows, sizeof(*counts));
	AUTO_FREE uint64_t *weights = xcalloc(rows, sizeof(*weights));

	for (size_t i = 0; i < rows; i++)
		counts[i] = scaler->row_weights.items[group->rows.items[i]];
	apportion(counts, rows, MAX(group->count, 1));
	memcpy(weights, counts, rows * sizeof(*counts));
	apportion(weights, rows, group->weight);
	for (size_t i = 0; i < rows; i++) {
		const struct row *row =
			(const void *)intern_key(&scaler->rows, group->rows.items[i]).ptr;
		struct sample sample = sample_of_row(scaler, group->process, row);

		sample.count = counts[i];
		sample.weight = weights[i];
		put_row(scaler, group, sample);
	}
}

void scaler_finish(struct scaler *scaler)
{
	vec_for_each(&scaler->groups, group)
		put_group(scaler, group);
}
