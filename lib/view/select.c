#include "view/select.h"

#include <inttypes.h>

#include "base/diag.h"
#include "base/number.h"
#include "stream/event_choice.h"
#include "stream/hosts.h"
#include "stream/origin.h"
#include "view/patterns.h"

struct bound {
	int64_t ns; /* UNKNOWN: none */
	bool relative;
};

struct selection {
	struct sink sink, *next;
	const struct select_options *options;
	struct map pids, tids, ranks;
	struct patterns comms, hosts, frames, excluded, dsos;
	struct bound from, to;
	name_id unknown_symbol;

	int64_t first_ns;
	struct hosts places;
	struct map labelled; /* of hosts_process() */
	VEC(uint8_t) stack_verdicts, origin_verdicts;
	uint64_t tested, kept;
	bool lacks_pid;
};

/* The fields of a record that can be tested. NULL is a field that its kind does not have. */
struct subject {
	const int64_t *time_ns, *pid, *tid;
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
		return (struct subject){ &sample->time_ns, &sample->pid,   &sample->tid,
					 &sample->comm,	   &sample->event, &sample->stack };
	case RECORD_LAUNCH:
		return (struct subject){ &launch->time_ns, &launch->pid, &launch->tid,
					 &launch->comm,	   NULL,	 &launch->stack };
	case RECORD_KERNEL:
	case RECORD_MEMCPY:
	case RECORD_MEMSET:
		return (struct subject){ .time_ns = &rec->gpu.start_ns, .pid = &rec->gpu.pid };
	case RECORD_RANGE:
		return (struct subject){ .time_ns = &rec->range.start_ns,
					 .pid = &rec->range.pid,
					 .tid = &rec->range.tid };
	case RECORD_COUNTER:
		return (struct subject){ .time_ns = &rec->counter.time_ns };
	default:
		return (struct subject){ 0 };
	}
}

static bool stack_passes(struct selection *selection, stack_id id)
{
	const struct catalog *cat = selection->sink.cat;
	uint8_t *verdict = vec_at(&selection->stack_verdicts, id);
	struct stack stack = catalog_stack(cat, id);

	if (*verdict != VERDICT_NONE)
		return *verdict == VERDICT_PASSES;

	bool has_frame = !selection->frames.list.len, has_dso = !selection->dsos.list.len;
	bool is_excluded = false;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(cat, stack.frames[i]);
		name_id symbol = frame->symbol ? frame->symbol : selection->unknown_symbol;

		has_frame |= patterns_match(&selection->frames, cat, symbol);
		is_excluded |= patterns_match(&selection->excluded, cat, symbol);
		has_dso |=
			patterns_match(&selection->dsos, cat, catalog_dso(cat, frame->dso)->path) ||
			patterns_match(&selection->dsos, cat, frame->file);
	}
	*verdict = verdict_of(has_frame && has_dso && !is_excluded);
	return *verdict == VERDICT_PASSES;
}

static bool origin_passes(struct selection *selection, name_id origin)
{
	struct catalog *cat = selection->sink.cat;
	uint8_t *verdict = vec_at(&selection->origin_verdicts, origin);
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

static bool is_before(const struct selection *selection, int64_t time_ns, struct bound bound)
{
	return (__int128)time_ns - (bound.relative ? selection->first_ns : 0) < bound.ns;
}

static bool time_passes(struct selection *selection, int64_t time_ns)
{
	if (selection->first_ns == UNKNOWN)
		selection->first_ns = time_ns;
	return time_ns != UNKNOWN &&
	       (selection->from.ns == UNKNOWN || !is_before(selection, time_ns, selection->from)) &&
	       (selection->to.ns == UNKNOWN || is_before(selection, time_ns, selection->to));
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

/* VERDICT_NONE if no test applies. */
static enum verdict judge(struct selection *selection, const struct record *rec)
{
	const struct select_options *options = selection->options;
	struct subject subject = subject_of(rec);
	uint8_t verdict = VERDICT_NONE;

	if (subject.time_ns && (options->from || options->to))
		combine(&verdict, time_passes(selection, *subject.time_ns));
	if (subject.time_ns && (options->ranks.len || options->hosts.len))
		combine(&verdict, origin_passes(selection, rec->origin));
	if (subject.pid && options->pids.len)
		combine(&verdict, pid_passes(selection, &subject));
	if (subject.pid && options->labels.len)
		combine(&verdict, is_labelled(selection, rec->origin, *subject.pid));
	if (subject.tid && options->tids.len)
		combine(&verdict, map_get(&selection->tids, (uint64_t)*subject.tid));
	if (subject.comm && options->comms.len)
		combine(&verdict,
			patterns_match(&selection->comms, selection->sink.cat, *subject.comm));
	if (subject.event && options->events.len)
		combine(&verdict, event_passes(selection, *subject.event));
	if (subject.stack && (options->frames.len || options->excluded.len || options->dsos.len))
		combine(&verdict, stack_passes(selection, *subject.stack));
	return verdict;
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct selection *selection = CONTAINER_OF(sink, struct selection, sink);
	enum verdict verdict = judge(selection, rec);

	if (rec->kind == RECORD_LABEL)
		learn_label(selection, rec);
	if (verdict != VERDICT_NONE) {
		selection->tested++;
		if ((verdict == VERDICT_PASSES) == selection->options->invert)
			return;
		selection->kept++;
	}
	sink_put(selection->next, rec);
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

static bool parse_bound(struct bound *bound, const char *text, const char *option,
			struct error *err)
{
	bound->ns = UNKNOWN;
	if (!text)
		return true;
	bound->relative = *text == '+';

	struct slice time = slice_of(text + bound->relative);

	return number_parse_seconds(time, &bound->ns) || number_parse_duration(time, &bound->ns) ||
	       error_set(err, "--%s: expected a time such as 333.7, +1.5 or +200ms, not '%s'",
			 option, text);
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
		.unknown_symbol = catalog_add_string(next->cat, "[unknown]"),
		.first_ns = UNKNOWN,
		.places.cat = next->cat,
	};
	if (!parse_numbers(&selection->pids, &options->pids, "pid", err) ||
	    !parse_numbers(&selection->tids, &options->tids, "tid", err) ||
	    !parse_numbers(&selection->ranks, &options->ranks, "rank", err) ||
	    !patterns_compile(&selection->comms, &options->comms, err) ||
	    !patterns_compile(&selection->hosts, &options->hosts, err) ||
	    !patterns_compile(&selection->frames, &options->frames, err) ||
	    !patterns_compile(&selection->excluded, &options->excluded, err) ||
	    !patterns_compile(&selection->dsos, &options->dsos, err) ||
	    !parse_bound(&selection->from, options->from, "from", err) ||
	    !parse_bound(&selection->to, options->to, "to", err) ||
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
	patterns_fini(&selection->frames);
	patterns_fini(&selection->excluded);
	patterns_fini(&selection->dsos);
	hosts_fini(&selection->places);
	vec_fini(&selection->stack_verdicts);
	vec_fini(&selection->origin_verdicts);
	free(selection);
}

void select_options_fini(struct select_options *options)
{
	struct cli_words *lists[] = { &options->pids,	&options->tids,	  &options->ranks,
				      &options->events, &options->labels, &options->comms,
				      &options->hosts,	&options->frames, &options->excluded,
				      &options->dsos };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		vec_fini(lists[i]);
}

struct sink *selection_sink(struct selection *selection)
{
	return &selection->sink;
}

void selection_explain(const struct selection *selection)
{
	if (selection->lacks_pid)
		diag_print("where the pid is not known, --pid finds only the main thread; "
			   "`perf script -F +pid` prints it");
	if (selection->tested && !selection->kept)
		diag_print("none of the %" PRIu64 " records that were tested passed",
			   selection->tested);
}
