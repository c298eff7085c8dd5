#include "view/summary.h"

#include "base/diag.h"
#include "base/map.h"
#include "base/number.h"
#include "view/amount.h"
#include "view/cause.h"
#include "view/escape.h"
#include "view/ranking.h"

/* Many ranks can each have a loss or a note of their own. */
#define MOST_REMARKS 20
#define MOST_NAME_CHARACTERS 100

struct summary {
	struct sink sink;
	struct profile *profile;
	struct functions *functions;
	struct output *out;

	uint64_t kernels, unmatched_kernels, transfers, unmatched_transfers;
	double busy_ns, idle_ns, watts;
	name_id unattributed;
};

static bool is_unattributed(const struct summary *summary, stack_id id)
{
	struct stack stack = catalog_stack(summary->sink.cat, id);

	return stack.depth &&
	       catalog_frame(summary->sink.cat, stack.frames[0])->symbol == summary->unattributed;
}

static void count_gpu_work(struct summary *summary, const struct sample *sample)
{
	uint64_t unmatched = is_unattributed(summary, sample->stack) ? sample->count : 0;

	if (sample->bytes == UNKNOWN) {
		summary->kernels += sample->count;
		summary->unmatched_kernels += unmatched;
	} else {
		summary->transfers += sample->count;
		summary->unmatched_transfers += unmatched;
	}
}

/* correlate and energy give their totals as counters with no time. */
static void count_total(struct summary *summary, const struct counter *counter)
{
	struct slice quantity = catalog_name(summary->sink.cat, counter->quantity);

	if (slice_equal(quantity, SLICE("busy")))
		summary->busy_ns += counter->value;
	else if (slice_equal(quantity, SLICE("idle")))
		summary->idle_ns += counter->value;
	else if (slice_equal(quantity, SLICE("mean-power")))
		summary->watts += counter->value;
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct summary *summary = CONTAINER_OF(sink, struct summary, sink);

	if (rec->kind == RECORD_SAMPLE &&
	    catalog_event_kind(sink->cat, rec->sample.event) == EVENT_KIND_GPU)
		count_gpu_work(summary, &rec->sample);
	else if (rec->kind == RECORD_COUNTER && rec->counter.time_ns == UNKNOWN)
		count_total(summary, &rec->counter);
	sink_put(&summary->profile->sink, rec);
}

struct summary *summary_new(void)
{
	struct summary *summary = xmalloc(sizeof(*summary));
	struct catalog *cat = catalog_new();

	*summary = (struct summary){
		.sink = { .cat = cat, .put = put_record },
		.profile = profile_new(cat, KEEP_STACK),
		.functions = functions_new(cat),
		.unattributed = catalog_add_string(cat, "[unattributed]"),
	};
	return summary;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	functions_free(summary->functions);
	profile_free(summary->profile);
	catalog_free(summary->sink.cat);
	free(summary);
}

struct sink *summary_sink(struct summary *summary)
{
	return &summary->sink;
}

/* Ends a line with @text, which may be any bytes. */
static void print_text(const struct summary *summary, struct slice text)
{
	diag_add_printable(&summary->out->buf, text);
	output_add_byte(summary->out, '\n');
}

static void print_functions(const struct summary *summary, event_id event, uint64_t limit)
{
	const struct catalog *cat = summary->sink.cat;
	uint64_t whole = profile_total(summary->profile, event).weight;
	SCOPED(ranking) ranking = { 0 };

	struct error err;
	AUTO(own) *own = own_new(summary->functions, NULL, &err);
	ranking_build(
		&ranking,
		&(struct view){ summary->sink.cat, summary->profile, summary->functions, own },
		event, RANK_FUNCTIONS, ORDER_SELF);
	for (size_t i = 0; i < MIN(ranking.rows.len, limit) && ranking.rows.items[i].self; i++) {
		const struct ranked *row = &ranking.rows.items[i];
		SCOPED(buf) name = { 0 };

		text_add_shortened(&name, catalog_name(cat, row->name), MOST_NAME_CHARACTERS);
		output_printf(summary->out, "  %6s %9s  ", amount_share(row->self, whole).text,
			      amount_of(row->self, catalog_event_unit(cat, event)).text);
		print_text(summary, buf_slice(&name));
	}
}

/* Stacks are told apart by their functions, as fold does, and not by the addresses in them. */
static size_t count_stacks(const struct summary *summary, event_id event)
{
	SCOPED(intern) stacks = { 0 };
	SCOPED(buf) key = { 0 };

	vec_for_each(&summary->profile->tallies, tally) {
		if (tally->key->event != event)
			continue;

		struct stack stack = catalog_stack(summary->sink.cat, tally->key->stack);

		key.len = 0;
		for (size_t i = 0; i < stack.depth; i++) {
			site_id site = functions_frame_site(summary->functions, stack.frames[i]);

			buf_add(&key, KEY_OF(functions_site(summary->functions, site)->function));
		}
		intern_add(&stacks, buf_slice(&key));
	}
	return intern_count(&stacks);
}

static void print_top_cause(const struct summary *summary, event_id event)
{
	SCOPED(intern) causes = { 0 };
	SCOPED(map) weights = { 0 };
	SCOPED(buf) text = { 0 };
	struct slice top = SLICE("");
	uint64_t top_weight = 0;

	vec_for_each(&summary->profile->tallies, tally) {
		if (tally->key->event != event)
			continue;
		text.len = 0;
		cause_describe(summary->functions,
			       catalog_stack(summary->sink.cat, tally->key->stack), &text);

		uint32_t cause = intern_add(&causes, buf_slice(&text));
		uint64_t *weight = map_put(&weights, cause);

		*weight = number_add(*weight, tally->weight);
		if (*weight > top_weight) {
			top_weight = *weight;
			top = intern_key(&causes, cause);
		}
	}
	output_printf(summary->out, "  top cause, %s: ",
		      amount_share(top_weight, profile_total(summary->profile, event).weight).text);
	print_text(summary, top);
}

static void print_matches(const struct summary *summary, uint64_t all, uint64_t unmatched,
			  const char *what)
{
	if (!all)
		return;
	output_printf(summary->out, "  %s of %s %s matched to a launch stack",
		      amount_count(all - unmatched).text, amount_count(all).text, what);
	if (unmatched)
		output_printf(summary->out, "; %s under [unattributed]",
			      amount_count(unmatched).text);
	output_add_byte(summary->out, '\n');
}

static void print_event(const struct summary *summary, event_id event, uint64_t limit)
{
	enum event_kind kind = catalog_event_kind(summary->sink.cat, event);
	SCOPED(buf) title = { 0 };

	profile_describe_event(summary->profile, event, &title);
	if (event_is_sampled(summary->sink.cat, event) || kind == EVENT_KIND_GPU) {
		size_t stacks = count_stacks(summary, event);

		buf_printf(&title, ", %s stack%s", amount_count(stacks).text,
			   stacks == 1 ? "" : "s");
	}
	if (kind == EVENT_KIND_GPU_IDLE && summary->idle_ns > 0)
		buf_printf(&title, ", %.1f%% of the GPU's time",
			   100 * summary->idle_ns / (summary->idle_ns + summary->busy_ns));
	if (kind == EVENT_KIND_ENERGY && summary->watts > 0)
		buf_printf(&title, ", a mean of %.1f W", summary->watts);
	print_text(summary, buf_slice(&title));

	if (kind == EVENT_KIND_GPU) {
		print_matches(summary, summary->kernels, summary->unmatched_kernels, "kernels");
		print_matches(summary, summary->transfers, summary->unmatched_transfers,
			      "copies and memsets");
	}
	if (kind == EVENT_KIND_GPU_IDLE)
		print_top_cause(summary, event);
	else
		print_functions(summary, event, limit);
}

static void print_left_out(const struct summary *summary, size_t count, const char *kind)
{
	if (count > MOST_REMARKS)
		output_printf(summary->out, "  and %zu more: grep ^%s in the stream\n",
			      count - MOST_REMARKS, kind);
}

static void print_remarks(const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	const struct catalog *cat = summary->sink.cat;
	SCOPED(buf) line = { 0 };

	output_printf(summary->out, "Lost:%s\n", profile->losses.len ? "" : " nothing");
	for (size_t i = 0; i < MIN(profile->losses.len, MOST_REMARKS); i++, line.len = 0) {
		buf_printf(&line, "  %s: ", catalog_name(cat, profile->losses.items[i].source).ptr);
		lost_describe(cat, &profile->losses.items[i], &line);
		print_text(summary, buf_slice(&line));
	}
	print_left_out(summary, profile->losses.len, "lost");

	if (profile->notes.len)
		output_printf(summary->out, "Notes:\n");
	for (size_t i = 0; i < MIN(profile->notes.len, MOST_REMARKS); i++, line.len = 0) {
		buf_printf(&line, "  %s: %s", catalog_name(cat, profile->notes.items[i].source).ptr,
			   catalog_name(cat, profile->notes.items[i].text).ptr);
		print_text(summary, buf_slice(&line));
	}
	print_left_out(summary, profile->notes.len, "note");
}

void summary_print(struct summary *summary, uint64_t limit, struct output *out)
{
	summary->out = out;
	profile_settle(summary->profile, NULL);
	vec_for_each(&summary->profile->events, event)
		print_event(summary, *event, limit);
	if (!summary->profile->events.len)
		output_printf(out, "The profile is empty: %s\n",
			      profile_why_empty(summary->profile));
	print_remarks(summary);
}
