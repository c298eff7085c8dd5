#include "fold/fold.h"

#include "base/diag.h"
#include "base/map.h"
#include "base/number.h"
#include "fold/compat.h"
#include "fold/events.h"
#include "fold/rows.h"

/* The samples of one event that are shown as one line. */
struct total {
	uint32_t line;
	event_id event;
	uint64_t weight;
};

/* Where the last sample of a stack went. The next is nearly always of that thread and event. */
struct shortcut {
	uint32_t thread;
	event_id event;
	uint32_t total_plus_one;
};

struct fold {
	struct sink sink;
	const struct fold_options *options;
	struct namer *namer;
	struct event_choice events;

	struct intern lines; /* each is an array of label_id */
	VEC(struct total) totals;
	struct map total_of;		/* by line and event: an index in @totals, plus one */
	VEC(struct shortcut) shortcuts; /* by stack_id */

	bool saw_gpu_work, lacks_pid;
};

static uint32_t find_total(struct fold *fold, uint32_t thread, const struct sample *sample)
{
	uint32_t line = intern_add(&fold->lines, namer_line(fold->namer, thread, sample->stack));
	uint64_t *total_plus_one = map_put(&fold->total_of, map_key(sample->event, line));

	if (!*total_plus_one) {
		vec_push(&fold->totals, (struct total){ .line = line, .event = sample->event });
		*total_plus_one = fold->totals.len;
	}
	return (uint32_t)*total_plus_one;
}

static uint64_t weight_of(const struct fold_options *options, const struct sample *sample)
{
	if (options->by_count)
		return sample->count;
	return options->names.compat ? compat_weight(sample) : sample->weight;
}

static void add_sample(struct fold *fold, const struct sample *sample)
{
	uint32_t thread = namer_thread(fold->namer, sample);
	struct shortcut *last = vec_at(&fold->shortcuts, sample->stack);

	if (!last->total_plus_one || last->thread != thread || last->event != sample->event)
		*last = (struct shortcut){ thread, sample->event,
					   find_total(fold, thread, sample) };

	struct total *total = &fold->totals.items[last->total_plus_one - 1];

	total->weight = number_add(total->weight, weight_of(fold->options, sample));
	event_choice_tally(&fold->events, sample);
	fold->lacks_pid |= sample->pid == UNKNOWN;
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct fold *fold = CONTAINER_OF(sink, struct fold, sink);

	if (likely(rec->kind == RECORD_SAMPLE))
		add_sample(fold, &rec->sample);
	else if (rec->kind == RECORD_KERNEL || rec->kind == RECORD_MEMCPY ||
		 rec->kind == RECORD_MEMSET)
		fold->saw_gpu_work = true;
}

struct fold *fold_new(const struct fold_options *options)
{
	struct fold *fold = xcalloc(1, sizeof(*fold));

	fold->sink = (struct sink){ .cat = catalog_new(), .put = put_record };
	fold->options = options;
	fold->namer = namer_new(fold->sink.cat, &options->names);
	return fold;
}

void fold_free(struct fold *fold)
{
	if (!fold)
		return;
	namer_free(fold->namer);
	catalog_free(fold->sink.cat);
	event_choice_fini(&fold->events);
	intern_fini(&fold->lines);
	vec_fini(&fold->totals);
	map_fini(&fold->total_of);
	vec_fini(&fold->shortcuts);
	free(fold);
}

struct sink *fold_sink(struct fold *fold)
{
	return &fold->sink;
}

static bool has_gpu_samples(const struct fold *fold)
{
	vec_for_each(&fold->events.order, event)
		if (event_is_named_like(fold->sink.cat, *event, EVENT_GPU))
			return true;
	return false;
}

static void explain(const struct fold *fold, bool is_empty)
{
	const struct fold_options *options = fold->options;

	if (is_empty || !options->is_quiet)
		event_choice_explain(&fold->events, fold->sink.cat, &options->events);
	if (fold->saw_gpu_work && !has_gpu_samples(fold))
		diag_print(
			"left out the GPU's work, which has no stacks until `perfpipe correlate`");
	if (!fold->totals.len)
		diag_print("the input has no samples");
	if (fold->lacks_pid && !options->is_quiet &&
	    (options->names.style.pid || options->names.style.tid))
		diag_print("a pid is not known and is shown as ?; `perf script -F +pid` prints it");
}

bool fold_write(struct fold *fold, struct output *out, struct error *err)
{
	const struct fold_options *options = fold->options;
	SCOPED(rows) rows = { 0 };

	if (!event_choice_settle(&fold->events, fold->sink.cat, &options->events, options->by_count,
				 err))
		return false;
	vec_for_each(&fold->totals, total)
		if (event_choice_has(&fold->events, total->event))
			rows_add(&rows, intern_key(&fold->lines, total->line), total->weight);
	explain(fold, !rows.list.len);
	rows_write(&rows, namer_labels(fold->namer), out);
	return output_finish(out, err);
}
