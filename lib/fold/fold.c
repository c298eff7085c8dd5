#include "fold/fold.h"

#include "base/diag.h"
#include "base/number.h"
#include "fold/compat.h"
#include "fold/events.h"
#include "fold/inliner.h"
#include "fold/rows.h"

/* One event's distinct lines. */
struct totals {
	struct intern lines; /* each is an array of label_id */
	VEC(uint64_t) weights;
};

/* Where the last sample of a stack went. The next is nearly always of that thread and event. */
struct shortcut {
	uint32_t thread;
	event_id event;
	uint32_t line_plus_one;
};

struct fold {
	struct sink sink;
	const struct fold_options *options;
	struct namer *namer;
	struct inliner *inliner; /* or NULL */
	struct event_choice events;

	VEC(struct totals) totals;	/* by event_id */
	VEC(struct shortcut) shortcuts; /* by stack_id */

	bool skips_next, saw_gpu_work, lacks_pid;
};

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
	struct totals *totals = vec_at(&fold->totals, sample->event);

	if (!last->line_plus_one || last->thread != thread || last->event != sample->event) {
		stack_id stack = fold->inliner ? inliner_expand(fold->inliner, sample->stack)
					       : sample->stack;
		struct slice line = namer_line(fold->namer, thread, stack);

		*last = (struct shortcut){ thread, sample->event,
					   intern_add(&totals->lines, line) + 1 };
	}

	uint64_t *weight = vec_at(&totals->weights, last->line_plus_one - 1);

	*weight = number_add(*weight, weight_of(fold->options, sample));
	event_choice_tally(&fold->events, sample);
	fold->lacks_pid |= sample->pid == UNKNOWN;
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct fold *fold = CONTAINER_OF(sink, struct fold, sink);

	if (likely(rec->kind == RECORD_SAMPLE && !fold->skips_next)) {
		add_sample(fold, &rec->sample);
		return;
	}
	if (rec->kind == RECORD_SAMPLE && !fold->options->is_quiet)
		diag_print("left out the last sample, as stackcollapse-perf.pl does when "
			   "no blank line follows it");
	fold->skips_next = fold->options->names.compat && compat_marks_unended(sink->cat, rec);
	fold->saw_gpu_work |= rec->kind == RECORD_KERNEL || rec->kind == RECORD_MEMCPY ||
			      rec->kind == RECORD_MEMSET;
}

struct fold *fold_new(const struct fold_options *options)
{
	struct fold *fold = xcalloc(1, sizeof(*fold));

	fold->sink = (struct sink){ .cat = catalog_new(), .put = put_record };
	fold->options = options;
	fold->namer = namer_new(fold->sink.cat, &options->names);
	if (options->names.finds_inlined)
		fold->inliner = inliner_new(fold->sink.cat, options->names.compat);
	else if (options->names.style.addresses)
		fold->sink.cat->kept_addresses = ADDRESSES_OF_UNNAMED;
	else
		fold->sink.cat->kept_addresses = ADDRESSES_NONE;
	return fold;
}

void fold_free(struct fold *fold)
{
	if (!fold)
		return;
	inliner_free(fold->inliner);
	namer_free(fold->namer);
	catalog_free(fold->sink.cat);
	event_choice_fini(&fold->events);
	vec_for_each(&fold->totals, totals) {
		intern_fini(&totals->lines);
		vec_fini(&totals->weights);
	}
	vec_fini(&fold->totals);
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
	for (event_id event = 0; event < fold->totals.len; event++) {
		const struct totals *totals = &fold->totals.items[event];

		if (!event_choice_has(&fold->events, event))
			continue;
		for (uint32_t i = 0; i < intern_count(&totals->lines); i++)
			rows_add(&rows, intern_key(&totals->lines, i), totals->weights.items[i]);
	}
	explain(fold, !rows.list.len);
	rows_write(&rows, namer_labels(fold->namer), out);
	return output_finish(out, err);
}
