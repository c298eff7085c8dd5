#include "view/fold/fold.h"

#include "base/diag.h"
#include "base/number.h"
#include "stream/event_choice.h"
#include "view/fold/compat.h"
#include "view/fold/inliner.h"
#include "view/fold/rows.h"

/* The weight of one stack in one thread and event. */
struct total {
	struct slice line; /* an array of label_id; empty until its first sample */
	uint32_t thread;
	series_id series;
	uint64_t weight;
};

struct fold {
	struct sink sink;
	const struct fold_options *options;
	struct namer *namer;
	struct inliner *inliner; /* or NULL */
	struct event_choice events;

	/* Most stacks are seen in one thread and event only, which then costs no hashing. */
	VEC(struct total) firsts; /* by stack_id */
	VEC(struct total) others; /* by their number in @other_keys */
	struct intern other_keys;
	struct arena lines;

	bool skips_next, saw_gpu_work, lacks_pid;
};

static uint64_t weight_of(const struct fold_options *options, const struct sample *sample)
{
	if (options->by_count)
		return sample->count;
	return options->names.compat ? compat_weight(sample) : sample->weight;
}

static struct total *find_total(struct fold *fold, const struct sample *sample, uint32_t thread,
				series_id series)
{
	struct total *first = vec_at(&fold->firsts, sample->stack);
	const uint32_t key[] = { sample->stack, thread, series };

	if (!first->line.len || (first->thread == thread && first->series == series))
		return first;
	return vec_at(&fold->others, intern_add(&fold->other_keys, KEY_OF(key)));
}

static void add_sample(struct fold *fold, const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	series_id series = event_choice_add(&fold->events, fold->sink.cat, rec);
	uint32_t thread = namer_thread(fold->namer, sample);
	struct total *total = find_total(fold, sample, thread, series);

	if (!total->line.len) {
		stack_id stack = fold->inliner ? inliner_expand(fold->inliner, sample->stack)
					       : sample->stack;

		total->line = arena_copy(&fold->lines, namer_line(fold->namer, thread, stack));
		total->thread = thread;
		total->series = series;
	}
	total->weight = number_add(total->weight, weight_of(fold->options, sample));
	fold->lacks_pid |= sample->pid == UNKNOWN;
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct fold *fold = CONTAINER_OF(sink, struct fold, sink);

	if (likely(rec->kind == RECORD_SAMPLE && !fold->skips_next)) {
		add_sample(fold, rec);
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
	fold->events.is_literal = options->names.compat;
	fold->events.obeys_names = fold->events.converts_units = true;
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
	vec_fini(&fold->firsts);
	vec_fini(&fold->others);
	intern_fini(&fold->other_keys);
	arena_fini(&fold->lines);
	free(fold);
}

struct sink *fold_sink(struct fold *fold)
{
	return &fold->sink;
}

static bool has_gpu_samples(const struct fold *fold)
{
	vec_for_each(&fold->events.order, event)
		if (catalog_event_kind(fold->sink.cat, *event) == EVENT_KIND_GPU)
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
	if (!fold->firsts.len)
		diag_print("the input has no samples");
	if (fold->lacks_pid && !options->is_quiet &&
	    (options->names.style.pid || options->names.style.tid))
		diag_print("a pid is not known and is shown as ?; `perf script -F +pid` prints it");
}

static void add_row(const struct fold *fold, const struct total *total, struct rows *rows)
{
	if (total->line.len && event_choice_view(&fold->events, total->series) != NO_VIEW)
		rows_add(rows, total->line,
			 number_multiply(
				 total->weight,
				 event_choice_scale(&fold->events, fold->sink.cat, total->series)));
}

bool fold_write(struct fold *fold, struct output *out, struct error *err)
{
	const struct fold_options *options = fold->options;
	SCOPED(rows) rows = { 0 };

	if (!event_choice_settle(&fold->events, fold->sink.cat, &options->events, options->by_count,
				 err))
		return false;
	vec_for_each(&fold->firsts, total)
		add_row(fold, total, &rows);
	vec_for_each(&fold->others, total)
		add_row(fold, total, &rows);
	explain(fold, !rows.list.len);
	rows_write(&rows, namer_labels(fold->namer), out);
	return output_finish(out, err);
}
