#include "join/merge/scale.h"

#include "base/map.h"
#include "base/number.h"

struct remainder {
	unsigned __int128 value;
	size_t index;
};

static int compare_remainders(const void *left, const void *right)
{
	const struct remainder *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: COMPARE(a->index, b->index);
}

void scale_apportion(uint64_t *parts, size_t count, uint64_t total)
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

/* What perf calls each thread, and under UNKNOWN the process: the name with the most weight. */
static void find_comms(const struct merge_process *process, struct map *comms)
{
	SCOPED(map) weights = { 0 };
	SCOPED(map) best = { 0 };

	vec_for_each(&process->perf, sample) {
		const int64_t tids[] = { UNKNOWN, sample->tid };

		for (size_t i = 0; i < (sample->tid == UNKNOWN ? 1 : 2); i++) {
			uint64_t *weight =
				map_put(&weights, map_key((uint32_t)tids[i], sample->comm));
			uint64_t *most = map_put(&best, (uint64_t)tids[i]);

			*weight = number_add(*weight, sample->weight);
			if (*weight >= *most) {
				*most = *weight;
				*map_put(comms, (uint64_t)tids[i]) = sample->comm;
			}
		}
	}
}

struct row {
	int64_t tid;
	stack_id stack;
	name_id comm;
};

static struct row row_of(struct catalog *cat, const struct sample *sample, const struct map *comms)
{
	const uint64_t *comm = map_get(comms, (uint64_t)sample->tid);
	struct row row = { sample->tid, sample->stack,
			   comm && *comm ? (name_id)*comm : sample->comm };
	struct stack stack = catalog_stack(cat, sample->stack);

	if (!row.comm)
		row.comm = (name_id)*map_get(comms, (uint64_t)UNKNOWN);
	/* Folded stacks often start with the comm already. */
	if (!sample->comm && stack.depth > 1 &&
	    catalog_frame(cat, stack.frames[0])->symbol == row.comm)
		row.stack = catalog_add_stack(cat, stack.frames + 1, stack.depth - 1);
	return row;
}

void scale_process(const struct merge_process *process, struct sink *sink)
{
	struct sample_totals perf = sample_list_totals(&process->perf);
	SCOPED(map) comms = { 0 };
	SCOPED(intern) rows = { 0 };
	AUTO_FREE uint64_t *counts = xcalloc(process->runtime.len, sizeof(*counts));
	AUTO_FREE uint64_t *weights = xcalloc(process->runtime.len, sizeof(*weights));
	struct sample scaled = SAMPLE_INIT;

	find_comms(process, &comms);
	vec_for_each(&process->runtime, sample) {
		struct row row = row_of(sink->cat, sample, &comms);
		uint64_t *sum = &counts[intern_add(&rows, KEY_OF(row))];

		*sum = number_add(*sum, MAX(sample->weight, 1));
	}
	scale_apportion(counts, intern_count(&rows), MAX(perf.count, 1));
	memcpy(weights, counts, intern_count(&rows) * sizeof(*counts));
	scale_apportion(weights, intern_count(&rows), perf.weight);

	scaled.pid = process->pid;
	scaled.event = process->perf.items[0].event;
	for (uint32_t i = 0; i < intern_count(&rows); i++) {
		const struct row *row = (const void *)intern_key(&rows, i).ptr;

		scaled.tid = row->tid;
		scaled.stack = row->stack;
		scaled.comm = row->comm;
		scaled.count = counts[i];
		scaled.weight = weights[i];
		if (scaled.count)
			sample_put(sink, process->perf_origin, &scaled);
	}
}

void scale_threads(struct merge_process *process, struct sink *sink)
{
	struct merge_process thread = *process;

	sample_list_sort_by_thread(&process->perf);
	sample_list_sort_by_thread(&process->runtime);
	for (size_t done = 0; done < process->perf.len; done += thread.perf.len) {
		int64_t tid = process->perf.items[done].tid;

		thread.perf = sample_list_of_thread(&process->perf, tid);
		thread.runtime = sample_list_of_thread(&process->runtime, tid);
		if (thread.runtime.len) {
			scale_process(&thread, sink);
			continue;
		}
		vec_for_each(&thread.perf, sample)
			sample_put(sink, process->perf_origin, sample);
	}
}
