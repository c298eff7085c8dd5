#include "join/merge/process.h"

#include "base/bisect.h"
#include "base/number.h"
#include "import/stacks/source.h"

void merge_process_fini(struct merge_process *process)
{
	vec_fini(&process->perf);
	vec_fini(&process->runtime);
	vec_fini(&process->errors);
}

struct sample_totals sample_list_totals(const struct sample_list *list)
{
	struct sample_totals totals = { 0 };

	vec_for_each(list, sample) {
		totals.count = number_add(totals.count, sample->count);
		totals.weight = number_add(totals.weight, sample->weight);
	}
	return totals;
}

bool sample_list_is_timed(const struct sample_list *list)
{
	vec_for_each(list, sample)
		if (!time_is_sane(sample->time_ns))
			return false;
	return list->len;
}

static int compare_times(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->tid, b->tid) ?:
	       COMPARE(a->stack, b->stack) ?: COMPARE(a->weight, b->weight);
}

static int compare_threads(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: compare_times(a, b);
}

void sample_list_sort_by_time(struct sample_list *list)
{
	vec_sort(list, compare_times);
}

void sample_list_sort_by_thread(struct sample_list *list)
{
	vec_sort(list, compare_threads);
}

size_t sample_list_seek(const struct sample_list *list, int64_t time_ns)
{
	return vec_bisect(list, sample, sample->time_ns < time_ns);
}

struct sample_list sample_list_of_thread(const struct sample_list *list, int64_t tid)
{
	size_t first = vec_bisect(list, sample, sample->tid < tid);
	size_t end = vec_bisect(list, sample, sample->tid <= tid);

	return (struct sample_list){ .items = list->items + first, .len = end - first };
}
