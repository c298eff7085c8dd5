#include "view/summary.h"

#include <math.h>
#include <stdio.h>

#include "base/number.h"
#include "stream/gpu_names.h"
#include "view/amount.h"
#include "view/load.h"
#include "view/sections.h"
#include "view/startup.h"

/* Many ranks can each have a loss or a note of their own. */
#define MOST_REMARKS 10
#define MOST_NOTES_ALIKE 3
#define ALIKE_WORDS 2 /* that they start with */

/* The rows of the event that bounds the run. The others share what is left of the screen. */
#define LEADING_ROWS 5
#define OTHER_ROWS 6
#define MOST_OTHER_ROWS 3

#define LEAST_WAITING 0.02 /* of the threads' time, to be worth a section */
#define LEAST_GPU_SPAN 0.3 /* of the run, from its first work to its last, for a GPU to decide */
#define NEARLY_ALL 0.8	   /* of the run, for that span to be called by the run's name */

struct summary {
	struct sink sink;
	struct view *view;
	struct sections sections;
	name_id unattributed;
	uint64_t all_gpu_work_ns;
	uint64_t length_ns; /* of the part that is shown; 0 if that is not known */
	char period[64];    /* that part in words */
};

static void count_gpu_work(struct summary *summary, const struct sample *sample)
{
	struct run_totals *totals = &summary->sections.totals;
	struct stack stack = frames_of(summary->sink.cat, sample->stack);
	name_id root = catalog_frame(summary->sink.cat, stack.frames[0])->symbol;
	uint64_t unmatched = root == summary->unattributed ? sample->count : 0;

	summary->all_gpu_work_ns = number_add(summary->all_gpu_work_ns, sample->weight);
	if (sample->bytes == UNKNOWN) {
		totals->kernels += sample->count;
		totals->unmatched_kernels += unmatched;
	} else {
		totals->transfers += sample->count;
		totals->unmatched_transfers += unmatched;
	}
}

/* correlate and energy give their totals as counters with no time. */
static void count_total(struct summary *summary, const struct counter *counter)
{
	struct run_totals *totals = &summary->sections.totals;
	struct slice quantity = catalog_name(summary->sink.cat, counter->quantity);

	totals->gpus += slice_equal(quantity, SLICE(QUANTITY_BUSY));
	if (slice_equal(quantity, SLICE(QUANTITY_BUSY)))
		totals->busy_ns += counter->value;
	else if (slice_equal(quantity, SLICE(QUANTITY_IDLE)))
		totals->idle_ns += counter->value;
	else if (slice_equal(quantity, SLICE("mean-power")))
		totals->watts += counter->value;
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct summary *summary = CONTAINER_OF(sink, struct summary, sink);

	if (rec->kind == RECORD_SAMPLE &&
	    catalog_event_kind(sink->cat, rec->sample.event) == EVENT_KIND_GPU)
		count_gpu_work(summary, &rec->sample);
	else if (rec->kind == RECORD_COUNTER && rec->counter.time_ns == UNKNOWN)
		count_total(summary, &rec->counter);
	sink_put(&summary->view->profile->sink, rec);
}

struct summary *summary_new(const struct summary_options *options, struct error *err)
{
	unsigned keep = KEEP_STACK | KEEP_COMM | KEEP_HOST | KEEP_PID | KEEP_TID;
	struct view *view = view_new(&options->view, keep | (options->whole ? 0 : KEEP_SLOT), err);

	if (!view)
		return NULL;

	struct summary *summary = xmalloc(sizeof(*summary));

	*summary = (struct summary){
		.sink = { .cat = view->cat, .put = put_record },
		.view = view,
		.sections = { .view = view, .options = options, .startup.to_ms = NO_SLOT },
		.period = "the time",
		.unattributed = catalog_add_string(view->cat, "[unattributed]"),
	};
	return summary;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	waiting_fini(&summary->sections.waiting);
	view_free(summary->view);
	free(summary);
}

struct sink *summary_sink(struct summary *summary)
{
	return &summary->sink;
}

static uint64_t weight_of_kind(const struct profile *profile, enum event_kind kind)
{
	return profile_total(profile, profile_event_of_kind(profile, kind)).weight;
}

/* Appends ", 97.5% of it with whole stacks", and to @rest "[truncated] 2.0%, [unsampled] 0.5%". */
static bool add_whole_share(const struct view *view, event_id cpu, struct buf *to, struct buf *rest)
{
	static const char *const gaps[] = { MARKER_TRUNCATED, MARKER_UNSAMPLED,
					    MARKER_UNSAMPLED_KERNEL };
	uint64_t all = profile_total(view->profile, cpu).weight, whole = all;
	uint64_t weights[ARRAY_LEN(gaps)] = { 0 };
	size_t named = 0;

	vec_for_each(&view->profile->tallies, tally) {
		frame_id root = frames_of(view->cat, tally->key->stack).frames[0];
		const char *name =
			catalog_name(view->cat, catalog_frame(view->cat, root)->symbol).ptr;

		for (size_t i = 0; tally->key->event == cpu && i < ARRAY_LEN(gaps); i++) {
			if (strcmp(name, gaps[i]))
				continue;
			weights[i] = number_add(weights[i], tally->weight);
			whole -= MIN(whole, tally->weight);
		}
	}
	buf_printf(to, ", %s of it with whole stacks", amount_share(whole, all).text);
	for (size_t i = 0; i < ARRAY_LEN(gaps); i++)
		if (fraction_of(weights[i], all) >= 0.001)
			buf_printf(rest, "%s%s %s", named++ ? ", " : "", gaps[i],
				   amount_share(weights[i], all).text);
	return whole < all;
}

/* Input from elsewhere does not say what it lacks, so it is not called whole. */
static void print_times(const struct summary *summary)
{
	const struct view *view = summary->view;
	uint64_t wall_ns = profile_wall_ns(view->profile),
		 cpu_ns = profile_charged_ns(view->profile);
	event_id cpu = profile_event_of_kind(view->profile, EVENT_KIND_CPU);
	bool is_known = wall_ns || cpu_ns;
	SCOPED(buf) rest = { 0 };
	SCOPED(buf) line = { 0 };

	if (time_range_is_set(&view->profile->range))
		return;
	if (wall_ns)
		buf_printf(&line, "Wall time %s%s", amount_time(wall_ns).text,
			   cpu_ns || cpu != NO_VIEW ? ", " : "");
	if (cpu_ns)
		buf_printf(&line, "CPU time %s", amount_time(cpu_ns).text);
	else if (cpu != NO_VIEW)
		buf_printf(&line, "%s %s",
			   catalog_event_is_time(view->cat, cpu)
				   ? "CPU time"
				   : catalog_event_name(view->cat, cpu).ptr,
			   amount_of(profile_total(view->profile, cpu).weight,
				     catalog_event_unit(view->cat, cpu))
				   .text);
	if (cpu != NO_VIEW)
		is_known |= add_whole_share(view, cpu, &line, &rest);

	bool fits = line.len + rest.len + strlen(" ()") <= SUMMARY_WIDTH;

	if (rest.len && fits)
		buf_printf(&line, " (%s)", buf_string(&rest));
	if (is_known)
		sections_say(&summary->sections, "%s", buf_string(&line));
	if (rest.len && !fits)
		sections_say(&summary->sections, "  The rest: %s", buf_string(&rest));
}

/*
 * The GPU's totals are of the whole run. Kernels overlap, so busy time is less than their sum, by
 * the same part throughout.
 */
static void cut_gpu_totals(struct summary *summary)
{
	const struct profile *profile = summary->view->profile;
	struct run_totals *totals = &summary->sections.totals;

	totals->busy_ns *=
		fraction_of(weight_of_kind(profile, EVENT_KIND_GPU), summary->all_gpu_work_ns);
	totals->idle_ns = (double)weight_of_kind(profile, EVENT_KIND_GPU_IDLE);
}

/* Cuts the profile to its steady part, and leaves what to say of the rest in @description. */
static void set_startup_apart(struct summary *summary, struct output *description)
{
	struct profile *profile = summary->view->profile;
	struct startup startup = summary->sections.startup = startup_find(summary->view);
	struct sections aside = summary->sections;

	if (!startup.from_ms && startup.to_ms == NO_SLOT) {
		profile_keep_slots(profile, 0, NO_SLOT);
		return;
	}
	summary->length_ns = startup.steady_ns;
	snprintf(summary->period, sizeof(summary->period), "the steady %s",
		 amount_time(startup.steady_ns).text);
	aside.out = description;
	sections_print_set_apart(&aside);
	profile_keep_slots(profile, startup.from_ms, startup.to_ms);
	cut_gpu_totals(summary);
}

/* Each of these appends what bound the run, and returns the kind of event that shows it. */

static enum event_kind judge_by_gpu(const struct summary *summary, double span_ns, struct buf *to)
{
	const struct run_totals *totals = &summary->sections.totals;
	const struct profile *profile = summary->view->profile;
	event_id idle = profile_event_of_kind(profile, EVENT_KIND_GPU_IDLE);
	double busy = totals->busy_ns / (totals->busy_ns + totals->idle_ns);
	double waiting = fraction_of(sections_idle_while_waiting(&summary->sections, idle),
				     profile_total(profile, idle).weight);
	AUTO_FREE char *period = span_ns < NEARLY_ALL * (double)summary->length_ns
					 ? xasprintf("the %s that it was in use",
						     amount_time((uint64_t)span_ns).text)
					 : xstrdup(summary->period);

	if (busy >= 0.5 || idle == NO_VIEW) {
		buf_printf(to, "the GPU: it was busy %.0f%% of %s", 100 * busy, period);
		return EVENT_KIND_GPU;
	}
	if (profile_event_of_kind(profile, EVENT_KIND_CPU) == NO_VIEW) {
		buf_printf(
			to,
			"the CPU or by waiting: the GPU was idle %.0f%% of %s, with no CPU samples",
			100 * (1 - busy), period);
		return EVENT_KIND_GPU_IDLE;
	}
	buf_printf(to, "%s: the GPU was idle %.0f%% of %s, %.0f%% of that while the program %s",
		   waiting > 0.5 ? "waiting" : "the CPU", 100 * (1 - busy), period,
		   100 * fmax(waiting, 1 - waiting), waiting > 0.5 ? "waited" : "ran");
	return EVENT_KIND_GPU_IDLE;
}

static enum event_kind judge_by_threads(const struct summary *summary, struct buf *to)
{
	const struct waiting *waiting = &summary->sections.waiting;
	uint64_t all_ns =
		number_add(waiting->running_ns, waiting->waiting_ns - waiting->joining_ns);
	double running = fraction_of(waiting->running_ns, all_ns);
	double runnable = fraction_of(sections_runnable_ns(&summary->sections), all_ns);
	double blocked = fmax(0, 1 - running - runnable);

	if (blocked > 0.5 && waiting->saturation > 0.5) {
		buf_printf(to, "the CPU: the busiest of %zu threads ran %.0f%% of %s",
			   waiting->thread_count, 100 * waiting->saturation, summary->period);
		return EVENT_KIND_CPU;
	}
	/* What is counted leaves out a worker's waits for its next task. */
	if (blocked <= 0.5 && waiting->parked_ns > all_ns && all_ns < summary->length_ns / 2) {
		buf_printf(to, "waiting: %s had work for only %.0f%% of %s", waiting->whose,
			   100 * fraction_of(all_ns, summary->length_ns), summary->period);
		return EVENT_KIND_CPU;
	}
	buf_printf(to, "%s: %s ran %.0f%% of %s", blocked > 0.5 ? "waiting" : "the CPU",
		   waiting->whose, 100 * running, summary->period);
	if (runnable >= LEAST_WAITING)
		buf_printf(to, ", lacked a free CPU %.0f%%", 100 * runnable);
	buf_printf(to, " and waited %.0f%%%s", 100 * blocked,
		   waiting->joining_ns ? ", joins aside" : "");
	return blocked > 0.5 ? EVENT_KIND_WAIT : EVENT_KIND_CPU;
}

static enum event_kind judge_by_totals(const struct summary *summary, uint64_t cpu_ns,
				       struct buf *to)
{
	double cpus = fraction_of(cpu_ns, summary->length_ns);

	if (cpus >= 0.5)
		buf_printf(to, "the CPU: it kept %.2f CPUs busy on average", cpus);
	else
		buf_printf(to, "waiting: it kept only %.2f CPUs busy, and no waits were recorded",
			   cpus);
	return EVENT_KIND_CPU;
}

/* With no CPU samples, all that is known of running is what the kernel charged to the whole run. */
static enum event_kind judge_by_charge(const struct summary *summary, struct buf *to)
{
	const struct profile *profile = summary->view->profile;
	double cpus = fraction_of(profile_charged_ns(profile), profile_wall_ns(profile));

	if (cpus <= 0 || time_range_is_set(&profile->range))
		return EVENT_KIND_GPU;
	if (cpus >= 0.5) {
		buf_printf(to, "the CPU: the whole run kept %.2f CPUs busy, but has no CPU samples",
			   cpus);
		return EVENT_KIND_GPU;
	}
	buf_printf(to, "waiting: the whole run kept only %.2f CPUs busy", cpus);
	return EVENT_KIND_WAIT;
}

/* Returns the event that shows what bound the run. Where that is not known it says nothing. */
static event_id print_verdict(const struct summary *summary)
{
	const struct profile *profile = summary->view->profile;
	const struct sections *sections = &summary->sections;
	const struct run_totals *totals = &sections->totals;
	event_id cpu = profile_event_of_kind(profile, EVENT_KIND_CPU);
	bool has_cpu_time = cpu != NO_VIEW && catalog_event_is_time(summary->sink.cat, cpu);
	bool has_gpu = profile_event_of_kind(profile, EVENT_KIND_GPU) != NO_VIEW;
	bool has_waits = sections->waiting.waiting_ns ||
			 (sections->waiting.parked_ns && sections->waiting.running_ns);
	double gpu_span_ns =
		totals->gpus ? (totals->busy_ns + totals->idle_ns) / (double)totals->gpus : 0;
	enum event_kind kind = has_gpu ? EVENT_KIND_GPU : EVENT_KIND_CPU;
	SCOPED(buf) verdict = { 0 };

	if (has_gpu && gpu_span_ns > LEAST_GPU_SPAN * (double)summary->length_ns)
		kind = judge_by_gpu(summary, gpu_span_ns, &verdict);
	else if (has_gpu && !totals->gpus)
		kind = EVENT_KIND_GPU;
	else if (cpu == NO_VIEW && (has_gpu || profile_charged_ns(profile)))
		kind = judge_by_charge(summary, &verdict);
	else if (has_waits && (has_cpu_time || cpu == NO_VIEW))
		kind = judge_by_threads(summary, &verdict);
	else if (has_cpu_time && profile_wall_ns(profile) && summary->length_ns)
		kind = judge_by_totals(summary, profile_total(profile, cpu).weight, &verdict);
	if (verdict.len)
		sections_say(sections, "Bound by %s", buf_string(&verdict));

	event_id lead = profile_event_of_kind(profile, kind);

	return lead == NO_VIEW ? profile->events.items[0] : lead;
}

/* The memory at a failure has its own section, and says more than the peak or the turnover. */
static bool is_worth_a_section(const struct summary *summary, event_id event)
{
	const struct catalog *cat = summary->sink.cat;
	const struct waiting *waiting = &summary->sections.waiting;
	struct slice name = catalog_event_name(cat, event);

	if (slice_equal(name, SLICE(EVENT_GPU_OOM)) || slice_equal(name, SLICE(EVENT_GPU_OOM_HELD)))
		return false;
	if (slice_equal(name, SLICE(EVENT_GPU_ALLOC)))
		return summary->sections.options->limit || summary->view->profile->events.len == 1;
	if (catalog_event_kind(cat, event) != EVENT_KIND_WAIT)
		return true;
	return event == profile_event_of_kind(summary->view->profile, EVENT_KIND_WAIT) &&
	       fraction_of(waiting->waiting_ns - sections_runnable_ns(&summary->sections),
			   number_add(waiting->running_ns, waiting->waiting_ns)) >= LEAST_WAITING;
}

static void print_events(const struct summary *summary, event_id lead)
{
	const struct profile *profile = summary->view->profile;
	uint64_t limit = summary->sections.options->limit;
	size_t others = 0;

	vec_for_each(&profile->events, event)
		others += *event != lead && is_worth_a_section(summary, *event);

	size_t rows = MIN(MAX(OTHER_ROWS / MAX(others, 1), 1), MOST_OTHER_ROWS);

	if (is_worth_a_section(summary, lead) ||
	    catalog_event_kind(summary->sink.cat, lead) == EVENT_KIND_WAIT)
		sections_print_event(&summary->sections, lead,
				     limit
					     ?: others > MOST_OTHER_ROWS ? MOST_OTHER_ROWS
									 : LEADING_ROWS,
				     true);
	vec_for_each(&profile->events, event)
		if (*event != lead && is_worth_a_section(summary, *event))
			sections_print_event(&summary->sections, *event, limit ?: rows, false);
}

static void print_answer(struct summary *summary)
{
	struct profile *profile = summary->view->profile;
	struct sections *sections = &summary->sections;
	AUTO(output) *startup = output_from_fd(-1, "summary");

	summary->length_ns = profile_wall_ns(profile);
	sections_print_out_of_memory(sections);
	if (time_range_is_set(&profile->range)) {
		cut_gpu_totals(summary);
		summary->length_ns = interval_ns(profile_interval(profile));
	} else if (!sections->options->whole) {
		set_startup_apart(summary, startup);
	}
	waiting_build(&sections->waiting, profile, summary->view->own);
	if (profile->events.len)
		print_events(summary, print_verdict(summary));
	output_add(sections->out, buf_slice(&startup->buf));
}

static void print_left_out(const struct summary *summary, size_t count, const char *kind)
{
	if (count)
		sections_say(&summary->sections, "  and %zu more: grep ^%s in the stream", count,
			     kind);
}

static void print_losses(const struct summary *summary)
{
	const struct profile *profile = summary->view->profile;
	const struct catalog *cat = summary->sink.cat;
	size_t shown = MIN(profile->losses.len, MOST_REMARKS);
	SCOPED(buf) loss = { 0 };

	sections_say(&summary->sections, "Lost:%s", shown ? "" : " nothing");
	for (size_t i = 0; i < shown; i++, loss.len = 0) {
		lost_describe(cat, &profile->losses.items[i], &loss);
		sections_say(&summary->sections, "  %s: %s",
			     catalog_name(cat, profile->losses.items[i].source).ptr,
			     buf_string(&loss));
	}
	print_left_out(summary, profile->losses.len - shown, "lost");
}

static struct slice first_words(struct slice text)
{
	struct slice rest = text, word = text;

	for (int i = 0; i < ALIKE_WORDS; i++)
		slice_split(&rest, ' ', &word);
	return slice_head(text, text.len - rest.len);
}

/* A note for each missing binary must not crowd out the others. */
static void print_notes(const struct summary *summary)
{
	const struct profile *profile = summary->view->profile;
	const struct catalog *cat = summary->sink.cat;
	SCOPED(intern) openings = { 0 };
	SCOPED(map) alike = { 0 };
	size_t shown = 0;

	if (profile->notes.len)
		sections_say(&summary->sections, "Notes:");
	vec_for_each(&profile->notes, note) {
		struct slice text = catalog_name(cat, note->text);

		if (shown == MOST_REMARKS ||
		    (*map_put(&alike, intern_add(&openings, first_words(text))))++ >=
			    MOST_NOTES_ALIKE)
			continue;
		sections_say(&summary->sections, "  %s: %s", catalog_name(cat, note->source).ptr,
			     text.ptr);
		shown++;
	}
	print_left_out(summary, profile->notes.len - shown, "note");
}

void summary_print(struct summary *summary, struct output *out)
{
	struct profile *profile = summary->view->profile;

	summary->sections.out = out;
	time_range_explain(&profile->range, &profile->sink, sink_advise);
	profile_settle(profile, NULL);
	print_times(summary);
	if (profile->events.len)
		print_answer(summary);
	else if (profile->notes.len || profile->losses.len)
		sections_say(&summary->sections, "The profile is empty");
	else
		sections_say(&summary->sections, "The profile is empty: %s",
			     profile_why_empty(profile));
	print_losses(summary);
	print_notes(summary);
}
