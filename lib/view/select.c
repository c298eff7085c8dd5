#include "view/select.h"

#include <inttypes.h>

#include "base/diag.h"
#include "base/number.h"
#include "stream/event_choice.h"
#include "stream/hosts.h"
#include "stream/origin.h"
#include "view/finder.h"
#include "view/time_range.h"

/* What is known of a segment's header. */
struct origin_facts {
	uint8_t verdict;
	bool has_clock;
	struct segment_clock clock;
};

struct selection {
	struct sink sink, *next;
	const struct select_options *options;
	struct map pids, tids, ranks;
	struct patterns comms, hosts, dsos;
	struct finder frames, excluded;
	struct time_range range;

	struct functions *functions;
	struct own *own;
	struct hosts places;
	struct map labelled; /* of hosts_process() */
	VEC(uint8_t) stack_verdicts;
	VEC(struct origin_facts) origins;
	uint64_t tested, kept;
	bool lacks_pid;
};

/* The fields of a record that can be tested. NULL is a field that its kind does not have. */
struct subject {
	const int64_t *pid, *tid;
	const name_id *comm;
	const event_id *event;
	const stack_id *stack;
};

static struct subject subject_of(const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	const struct launch *launch = &rec->launch;

	switch (rec->kind) {
	case RECORD_SAMPLE:
		return (struct subject){ &sample->pid, &sample->tid, &sample->comm, &sample->event,
					 &sample->stack };
	case RECORD_LAUNCH:
		return (struct subject){ &launch->pid, &launch->tid, &launch->comm, NULL,
					 &launch->stack };
	case RECORD_KERNEL:
	case RECORD_MEMCPY:
	case RECORD_MEMSET:
		return (struct subject){ .pid = &rec->gpu.pid };
	case RECORD_RANGE:
		return (struct subject){ .pid = &rec->range.pid, .tid = &rec->range.tid };
	default:
		return (struct subject){ 0 };
	}
}

static bool has_wanted_dso(struct selection *selection, struct stack stack)
{
	const struct catalog *cat = selection->sink.cat;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(cat, stack.frames[i]);

		if (patterns_match(&selection->dsos, cat, catalog_dso(cat, frame->dso)->path) ||
		    patterns_match(&selection->dsos, cat, frame->file))
			return true;
	}
	return false;
}

static bool stack_passes(struct selection *selection, stack_id id)
{
	const struct select_options *options = selection->options;
	uint8_t *verdict = vec_at(&selection->stack_verdicts, id);
	struct stack stack = frames_of(selection->sink.cat, id);

	if (*verdict == VERDICT_NONE)
		*verdict = verdict_of(
			(!options->frames.len || finder_finds_stack(&selection->frames, stack)) &&
			(!options->dsos.len || has_wanted_dso(selection, stack)) &&
			!finder_finds_stack(&selection->excluded, stack));
	return *verdict == VERDICT_PASSES;
}

static bool origin_passes(struct selection *selection, name_id origin)
{
	struct catalog *cat = selection->sink.cat;
	uint8_t *verdict = &vec_at(&selection->origins, origin)->verdict;
	uint64_t rank;

	if (*verdict == VERDICT_NONE) {
		bool has_rank =
			number_parse(catalog_name(cat, origin_get(cat, origin, "rank")), &rank) &&
			map_get(&selection->ranks, rank);
		bool has_host =
			patterns_match(&selection->hosts, cat, origin_get(cat, origin, "host"));

		*verdict = verdict_of((has_rank || !selection->ranks.len) &&
				      (has_host || !selection->hosts.list.len));
	}
	return *verdict == VERDICT_PASSES;
}

static bool event_passes(const struct selection *selection, event_id event)
{
	vec_for_each(&selection->options->events, name)
		if (event_is_named_like(selection->sink.cat, event, *name))
			return true;
	return false;
}

static bool time_passes(struct selection *selection, struct record *rec)
{
	struct catalog *cat = selection->sink.cat;
	struct origin_facts *origin = vec_at(&selection->origins, rec->origin);

	if (!origin->has_clock)
		origin->clock = segment_clock_of(cat, rec->origin);
	origin->has_clock = true;
	return time_range_admits(&selection->range, cat, rec, origin->clock);
}

/* By its own name, or by the one that fold prints, with '_' for each space. */
static bool comm_passes(struct selection *selection, name_id comm)
{
	struct functions *functions = selection->functions;
	site_id site = functions_thread_site(functions, comm);
	function_id shown = functions_site(functions, site)->function;

	return patterns_match(&selection->comms, functions->cat, comm) ||
	       patterns_match(&selection->comms, functions->cat, functions->list.items[shown].name);
}

static void learn_label(struct selection *selection, const struct record *rec)
{
	const struct catalog *cat = selection->sink.cat;

	vec_for_each(&selection->options->labels, text) {
		struct slice value = slice_of(*text), key;

		slice_split(&value, '=', &key);
		if (slice_equal(catalog_name(cat, rec->label.key), key) &&
		    slice_starts_with(catalog_name(cat, rec->label.value), value))
			map_put(&selection->labelled,
				hosts_process(&selection->places, rec->origin, rec->label.pid));
	}
}

static bool is_labelled(struct selection *selection, name_id origin, int64_t pid)
{
	return map_get(&selection->labelled, hosts_process(&selection->places, origin, pid)) ||
	       map_get(&selection->labelled, hosts_process(&selection->places, origin, UNKNOWN));
}

/* By default `perf script` prints only the thread's id, which for a main thread is the pid. */
static bool pid_passes(struct selection *selection, const struct subject *subject)
{
	bool goes_by_tid = *subject->pid == UNKNOWN && subject->tid && *subject->tid != UNKNOWN;

	selection->lacks_pid |= goes_by_tid;
	return map_get(&selection->pids, (uint64_t)(goes_by_tid ? *subject->tid : *subject->pid));
}

static void combine(uint8_t *verdict, bool passes)
{
	*verdict = verdict_of(passes && *verdict != VERDICT_FAILS);
}

/* VERDICT_NONE if no test applies. A wait is cut to the times that are wanted. */
static enum verdict judge(struct selection *selection, struct record *rec)
{
	const struct select_options *options = selection->options;
	struct subject subject = subject_of(rec);
	uint8_t verdict = VERDICT_NONE;

	if (record_time(rec) && time_range_is_set(&selection->range))
		combine(&verdict, time_passes(selection, rec));
	if (record_time(rec) && (options->ranks.len || options->hosts.len))
		combine(&verdict, origin_passes(selection, rec->origin));
	if (subject.pid && options->pids.len)
		combine(&verdict, pid_passes(selection, &subject));
	if (subject.pid && options->labels.len)
		combine(&verdict, is_labelled(selection, rec->origin, *subject.pid));
	if (subject.tid && options->tids.len)
		combine(&verdict, map_get(&selection->tids, (uint64_t)*subject.tid));
	if (subject.comm && options->comms.len)
		combine(&verdict, comm_passes(selection, *subject.comm));
	if (subject.event && options->events.len)
		combine(&verdict, event_passes(selection, *subject.event));
	if (subject.stack && (options->frames.len || options->excluded.len || options->dsos.len))
		combine(&verdict, stack_passes(selection, *subject.stack));
	return verdict;
}

/* For --invert: makes @cut the part of @whole that it left out. Returns false if there is none. */
static bool invert_cut(const struct record *whole, struct record *cut)
{
	if (whole->kind != RECORD_SAMPLE || cut->sample.weight == whole->sample.weight)
		return false;
	cut->sample.weight = whole->sample.weight - cut->sample.weight;
	cut->sample.time_ns = whole->sample.time_ns;
	return true;
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct selection *selection = CONTAINER_OF(sink, struct selection, sink);
	struct record cut = *rec;

	time_range_observe(&selection->range, sink->cat, rec);
	/* What is left begins later. */
	if (selection->range.from.is_set && record_stated_start(sink->cat, rec) != UNKNOWN)
		return;

	enum verdict verdict = judge(selection, &cut);
	bool is_kept = verdict != VERDICT_FAILS;

	if (rec->kind == RECORD_LABEL)
		learn_label(selection, rec);
	if (verdict != VERDICT_NONE && selection->options->invert)
		is_kept = !is_kept || invert_cut(rec, &cut);
	selection->tested += verdict != VERDICT_NONE;
	selection->kept += verdict != VERDICT_NONE && is_kept;
	if (is_kept)
		sink_put(selection->next, verdict == VERDICT_PASSES ? &cut : rec);
}

static bool parse_numbers(struct map *set, const struct cli_words *lists, const char *option,
			  struct error *err)
{
	vec_for_each(lists, list) {
		struct slice rest = slice_of(*list), item;
		int64_t number;

		while (slice_split(&rest, ',', &item)) {
			if (!number_parse_signed(item, &number))
				return error_set(err, "--%s: expected numbers, not '%s'", option,
						 *list);
			map_put(set, (uint64_t)number);
		}
	}
	return true;
}

static bool check_labels(const struct cli_words *labels, struct error *err)
{
	vec_for_each(labels, text)
		if (!strchr(*text, '='))
			return error_set(err, "--label: expected KEY=VALUE, not '%s'", *text);
	return true;
}

struct selection *selection_new(const struct select_options *options, struct sink *next,
				struct error *err)
{
	AUTO(selection) *selection = xmalloc(sizeof(*selection));

	*selection = (struct selection){
		.sink = { .cat = next->cat, .put = put_record },
		.next = next,
		.options = options,
		.functions = functions_new(next->cat),
		.places.cat = next->cat,
	};
	selection->own = own_new(selection->functions, &options->own, err);
	selection->frames = selection->excluded =
		(struct finder){ .functions = selection->functions, .own = selection->own };
	if (!selection->own || !parse_numbers(&selection->pids, &options->pids, "pid", err) ||
	    !parse_numbers(&selection->tids, &options->tids, "tid", err) ||
	    !parse_numbers(&selection->ranks, &options->ranks, "rank", err) ||
	    !patterns_compile(&selection->comms, &options->comms, err) ||
	    !patterns_compile(&selection->hosts, &options->hosts, err) ||
	    !finder_compile(&selection->frames, &options->frames, err) ||
	    !finder_compile(&selection->excluded, &options->excluded, err) ||
	    !patterns_compile(&selection->dsos, &options->dsos, err) ||
	    !time_range_parse(&selection->range, options->from, options->to, err) ||
	    !check_labels(&options->labels, err))
		return NULL;
	return TAKE(selection);
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	map_fini(&selection->pids);
	map_fini(&selection->tids);
	map_fini(&selection->ranks);
	map_fini(&selection->labelled);
	patterns_fini(&selection->comms);
	patterns_fini(&selection->hosts);
	finder_fini(&selection->frames);
	finder_fini(&selection->excluded);
	patterns_fini(&selection->dsos);
	hosts_fini(&selection->places);
	vec_fini(&selection->stack_verdicts);
	vec_fini(&selection->origins);
	own_free(selection->own);
	functions_free(selection->functions);
	free(selection);
}

void select_options_fini(struct select_options *options)
{
	struct cli_words *lists[] = { &options->pids,	&options->tids,	  &options->ranks,
				      &options->events, &options->labels, &options->comms,
				      &options->hosts,	&options->frames, &options->excluded,
				      &options->dsos,	&options->own };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		vec_fini(lists[i]);
}

struct sink *selection_sink(struct selection *selection)
{
	return &selection->sink;
}

void selection_explain(const struct selection *selection)
{
	time_range_explain(&selection->range, selection->next, sink_note);
	if (selection->lacks_pid)
		diag_print("where the pid is not known, --pid finds only the main thread; "
			   "`perf script -F +pid` prints it");
	if (selection->tested && !selection->kept)
		diag_print("none of the %" PRIu64 " records that were tested passed",
			   selection->tested);
}
