#include "join/merge/inputs.h"

#include <inttypes.h>

#include "base/bisect.h"
#include "base/number.h"
#include "import/stacks/source.h"
#include "stream/origin.h"
#include "stream/reader.h"

/* The runtime samples of one file that have no pid. They are held as a process of their own. */
struct pidless_file {
	const char *path;
	uint32_t process;
	struct map tids;
};

struct merge_reader {
	struct sink sink;
	struct sink *out;
	struct merge_inputs *inputs;
	struct map by_host_and_pid, by_pid, by_tid; /* each to a process's number + 1 */
	struct map hosts;			    /* by origin, + 1 */
	VEC(struct pidless_file) pidless_files;
	VEC(struct sample_totals) series; /* of all of perf's samples */
	const char *path;
	int64_t reached_ns; /* just after the latest of perf's samples so far */
};

void merge_inputs_fini(struct merge_inputs *inputs)
{
	vec_for_each(&inputs->processes, process) {
		vec_fini(&process->errors);
		vec_fini(&process->unsampled);
		vec_fini(&process->between_losses);
	}
	vec_fini(&inputs->processes);
	vec_fini(&inputs->losses_ns);
	spool_free(inputs->held);
	event_choice_fini(&inputs->choice);
	map_fini(&inputs->thread_places);
	vec_fini(&inputs->threads);
	map_fini(&inputs->owners);
}

static void merge_reader_fini(struct merge_reader *reader)
{
	map_fini(&reader->by_host_and_pid);
	map_fini(&reader->by_pid);
	map_fini(&reader->by_tid);
	map_fini(&reader->hosts);
	vec_for_each(&reader->pidless_files, file)
		map_fini(&file->tids);
	vec_fini(&reader->pidless_files);
	vec_fini(&reader->series);
}

static void add_to_totals(struct sample_totals *totals, name_id origin, const struct sample *sample)
{
	int64_t time_ns = time_is_sane(sample->time_ns) ? sample->time_ns : 0;

	if (!totals->records++)
		totals->first_ns = totals->last_ns = time_ns;
	totals->count = number_add(totals->count, sample->count);
	totals->weight = number_add(totals->weight, sample->weight);
	totals->first_ns = MIN(totals->first_ns, time_ns);
	totals->last_ns = MAX(totals->last_ns, time_ns);
	totals->has_untimed |= !time_is_sane(sample->time_ns);
	totals->has_unknown_thread |= sample->tid == UNKNOWN;
	totals->origin = origin;
}

static name_id host_of(struct merge_reader *reader, name_id origin)
{
	uint64_t *host = map_put(&reader->hosts, origin);

	if (!*host)
		*host = origin_get(reader->sink.cat, origin, "host") + UINT64_C(1);
	return (name_id)(*host - 1);
}

static struct merge_process *look_up(struct merge_reader *reader, const struct map *index,
				     uint64_t key)
{
	const uint64_t *place = map_get(index, key);

	return place ? vec_at(&reader->inputs->processes, *place - 1) : NULL;
}

/* A stream that does not name its host may be from any. */
static struct merge_process *find_process(struct merge_reader *reader, name_id host, int64_t pid)
{
	if (!host)
		return look_up(reader, &reader->by_pid, (uint64_t)pid);
	return look_up(reader, &reader->by_host_and_pid, map_key(host, (uint32_t)pid))
		       ?: look_up(reader, &reader->by_host_and_pid, map_key(0, (uint32_t)pid));
}

static struct merge_process *new_process(struct merge_inputs *inputs, int64_t pid)
{
	uint32_t number = (uint32_t)inputs->processes.len;
	struct merge_process *process = vec_at(&inputs->processes, number);

	process->number = number;
	process->pid = pid;
	return process;
}

static struct merge_process *add_process(struct merge_reader *reader, name_id host, int64_t pid)
{
	struct merge_process *process = new_process(reader->inputs, pid);

	*map_put(&reader->by_host_and_pid, map_key(host, (uint32_t)pid)) = process->number + 1;
	*map_put(&reader->by_pid, (uint64_t)pid) = process->number + 1;
	return process;
}

static void note_thread(struct merge_reader *reader, const struct merge_process *process,
			int64_t tid)
{
	if (tid != UNKNOWN)
		*map_put(&reader->by_tid, (uint64_t)tid) = process->number + 1;
}

static const struct frame *leaf_of(const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);

	return catalog_frame(cat, stack.depth ? stack.frames[stack.depth - 1] : 0);
}

static bool is_unsampled(const struct catalog *cat, stack_id id)
{
	struct slice name = catalog_name(cat, leaf_of(cat, id)->symbol);

	return slice_equal(name, SLICE(MARKER_UNSAMPLED)) ||
	       slice_equal(name, SLICE(MARKER_UNSAMPLED_KERNEL));
}

/* As against GPU work, waiting and energy, which no runtime profiler has a part in. */
static bool is_mergeable(const struct catalog *cat, const struct record *rec)
{
	if (rec->kind != RECORD_SAMPLE)
		return false;

	enum event_kind kind = catalog_event_kind(cat, rec->sample.event);

	return kind == EVENT_KIND_CPU || kind == EVENT_KIND_OTHER;
}

static struct merge_process *owner_of_runtime(struct merge_reader *reader, const struct record *rec)
{
	name_id host = host_of(reader, rec->origin);
	int64_t pid = rec->sample.pid;
	size_t files = reader->pidless_files.len;

	if (pid != UNKNOWN) {
		struct merge_process *process =
			find_process(reader, host, pid) ?: add_process(reader, host, pid);

		note_thread(reader, process, rec->sample.tid);
		return process;
	}
	if (!files || reader->pidless_files.items[files - 1].path != reader->path) {
		struct pidless_file added = {
			.path = reader->path,
			.process = new_process(reader->inputs, UNKNOWN)->number
		};

		vec_push(&reader->pidless_files, added);
	}

	struct pidless_file *file = &reader->pidless_files.items[reader->pidless_files.len - 1];

	map_put(&file->tids, (uint64_t)rec->sample.tid);
	return &reader->inputs->processes.items[file->process];
}

static void take_runtime(struct sink *sink, const struct record *rec)
{
	struct merge_reader *reader = CONTAINER_OF(sink, struct merge_reader, sink);

	if (!is_mergeable(sink->cat, rec)) {
		sink_put(reader->out, rec);
		return;
	}

	struct merge_process *process = owner_of_runtime(reader, rec);
	struct held_sample held = { rec->sample, rec->origin, process->number, .is_runtime = true };
	bool is_in_ns = catalog_event_is_time(sink->cat, rec->sample.event);

	if (!is_in_ns &&
	    __builtin_mul_overflow(held.sample.count, DEFAULT_PERIOD_NS, &held.sample.weight))
		held.sample.weight = UINT64_MAX;
	if (leaf_of(sink->cat, rec->sample.stack)->flags & FRAME_ERROR) {
		vec_push(&process->errors,
			 (struct record){ .origin = rec->origin, .sample = held.sample });
		return;
	}
	process->rate_was_assumed |= !is_in_ns;
	spool_add(reader->inputs->held, &held);
}

/* Plain `perf script` prints the tid alone, which is the pid only for a main thread. */
static struct merge_process *owner_of_perf(struct merge_reader *reader, const struct record *rec)
{
	name_id host = host_of(reader, rec->origin);
	int64_t pid = rec->sample.pid;
	struct merge_process *process = NULL;

	if (pid == UNKNOWN) {
		pid = rec->sample.tid;
		process = look_up(reader, &reader->by_tid, (uint64_t)pid);
	}
	process = process ?: find_process(reader, host, pid);
	reader->inputs->perf_lacks_pids |= !process && rec->sample.pid == UNKNOWN &&
					   !is_unsampled(reader->sink.cat, rec->sample.stack);
	/* Any process may turn out to be that of a file without a pid. */
	if (!reader->pidless_files.len)
		return process;
	process = process ?: add_process(reader, host, pid);
	note_thread(reader, process, rec->sample.tid);
	return process;
}

/* Stray text between the samples, or frames without names, leave no hole in perf's coverage. */
static bool is_outage(const struct catalog *cat, const struct lost *lost)
{
	struct slice what = catalog_name(cat, lost->what);

	return !what.len || slice_equal(what, SLICE("samples")) ||
	       slice_equal(what, SLICE("records")) || slice_equal(what, SLICE("bytes"));
}

/* Fails if the sample is not one to hold. */
static bool hold_perf(struct merge_reader *reader, const struct record *rec)
{
	struct merge_inputs *inputs = reader->inputs;
	struct merge_process *process = owner_of_perf(reader, rec);

	if (is_unsampled(reader->sink.cat, rec->sample.stack)) {
		if (process)
			vec_push(&process->unsampled, *rec);
		return process;
	}

	series_id series = event_choice_add(&inputs->choice, reader->sink.cat, rec);

	add_to_totals(vec_at(&reader->series, series), rec->origin, &rec->sample);
	if (time_is_sane(rec->sample.time_ns))
		reader->reached_ns = MAX(reader->reached_ns, rec->sample.time_ns + 1);
	if (!process)
		return false;
	process->perf.records = 1; /* for owner_of_pidless(); add_up() counts them */
	spool_add(inputs->held, &(struct held_sample){ rec->sample, rec->origin, process->number,
						       series, false });
	return true;
}

static void take_perf(struct sink *sink, const struct record *rec)
{
	struct merge_reader *reader = CONTAINER_OF(sink, struct merge_reader, sink);

	/* A loss without a time is where it stands in the stream, or else at the end. */
	if (rec->kind == RECORD_LOST && is_outage(sink->cat, &rec->lost)) {
		int64_t time_ns =
			rec->lost.time_ns == UNKNOWN ? reader->reached_ns : rec->lost.time_ns;

		vec_push(&reader->inputs->losses_ns, time_ns == UNKNOWN ? INT64_MAX : time_ns);
	}
	if (!is_mergeable(sink->cat, rec) || !hold_perf(reader, rec))
		sink_put(reader->out, rec);
}

/* The process that has one of its threads, or else the only one there is. */
static struct merge_process *owner_of_pidless(struct merge_reader *reader,
					      const struct pidless_file *file, struct error *err)
{
	struct merge_process *only = NULL;
	const struct map_entry *tid;

	for (size_t at = 0; (tid = map_next(&file->tids, &at));)
		if ((only = look_up(reader, &reader->by_tid, tid->key)))
			return only;
	vec_for_each(&reader->inputs->processes, process) {
		if (process->perf.records && only) {
			error_set(err,
				  "%s does not say which process it is of, and perf has several, "
				  "such as %" PRId64 " and %" PRId64 "; use `unfold --pid`",
				  file->path, only->pid, process->pid);
			return NULL;
		}
		only = process->perf.records ? process : only;
	}
	if (only && only->pid != UNKNOWN)
		sink_note(reader->out,
			  "%s has no pid, and is taken to be of perf's only process, %" PRId64,
			  file->path, only->pid);
	return only ?: find_process(reader, 0, UNKNOWN) ?: add_process(reader, 0, UNKNOWN);
}

/* Their samples are in the spool already, so inputs->owners redirects them as they come back. */
static bool place_pidless_files(struct merge_reader *reader, struct error *err)
{
	vec_for_each(&reader->pidless_files, file) {
		struct merge_process *owner = owner_of_pidless(reader, file, err);
		struct merge_process *own = &reader->inputs->processes.items[file->process];

		if (!owner)
			return false;
		*map_put(&reader->inputs->owners, own->number) = owner->number;
		owner->rate_was_assumed |= own->rate_was_assumed;
		vec_for_each(&own->errors, error)
			vec_push(&owner->errors, *error);
		own->errors.len = 0;
	}
	return true;
}

static bool choose_event(struct merge_reader *reader, const char *name, struct error *err)
{
	struct merge_inputs *inputs = reader->inputs;
	struct cli_words names = { .items = &name, .len = name != NULL };
	uint64_t count = 0, weight = 0;

	if (!event_choice_settle(&inputs->choice, reader->sink.cat, &names, false, err))
		return false;
	for (series_id series = 0; series < reader->series.len; series++) {
		const struct sample_totals *totals = &reader->series.items[series];
		event_id view =
			totals->records ? event_choice_view(&inputs->choice, series) : NO_VIEW;

		if (view == NO_VIEW || (inputs->event && view != inputs->event))
			continue;
		inputs->event = view;
		count = number_add(count, totals->count);
		weight = number_add(weight, totals->weight);
	}
	inputs->mean_weight = MAX(1, weight / MAX(count, 1));
	return true;
}

static struct held_sample *next_held(struct merge_inputs *inputs)
{
	const struct held_sample *held = spool_next(inputs->held);

	if (!held)
		return NULL;

	const uint64_t *owner = map_get(&inputs->owners, held->process);

	inputs->current = *held;
	if (owner)
		inputs->current.process = (uint32_t)*owner;
	return &inputs->current;
}

static bool is_chosen(const struct merge_inputs *inputs, const struct held_sample *held)
{
	return held->is_runtime ||
	       event_choice_view(&inputs->choice, held->series) == inputs->event;
}

static uint64_t thread_key(const struct held_sample *held)
{
	return map_key(held->process, (uint32_t)held->sample.tid);
}

static void add_held(struct merge_inputs *inputs, const struct held_sample *held)
{
	struct merge_process *process = &inputs->processes.items[held->process];
	uint64_t *place = map_put(&inputs->thread_places, thread_key(held));

	*place = *place ?: inputs->threads.len + 1;

	struct merge_thread *thread = vec_at(&inputs->threads, *place - 1);

	if (held->is_runtime) {
		add_to_totals(&process->runtime, held->origin, &held->sample);
		add_to_totals(&thread->runtime, held->origin, &held->sample);
		return;
	}

	size_t losses = vec_bisect(&inputs->losses_ns, time_ns, *time_ns <= held->sample.time_ns);

	add_to_totals(&process->perf, held->origin, &held->sample);
	add_to_totals(&thread->perf, held->origin, &held->sample);
	add_to_totals(vec_at(&process->between_losses, losses), held->origin, &held->sample);
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/*
 * Works out the totals, and passes on the samples of events that were not chosen. But later stages
 * know a second clock's samples by their order and times, which the merge changes. So those go.
 */
static void add_up(struct merge_inputs *inputs, struct sink *out)
{
	vec_sort(&inputs->losses_ns, compare_times);
	vec_for_each(&inputs->processes, process)
		process->perf.records = 0;
	spool_rewind(inputs->held);
	for (const struct held_sample *held; (held = next_held(inputs));) {
		if (is_chosen(inputs, held))
			add_held(inputs, held);
		else if (inputs->event &&
			 events_measure_alike(out->cat, held->sample.event, inputs->event))
			inputs->duplicates++;
		else
			sample_put(out, held->origin, &held->sample);
	}
	spool_rewind(inputs->held);
}

static bool read_file(struct merge_reader *reader, const char *path, struct error *err)
{
	AUTO(input) *in = input_open(path, err);

	reader->path = strcmp(path, "-") ? path : "standard input";
	return in && reader_read(in, &reader->sink, 0, err);
}

bool merge_inputs_read(struct merge_inputs *inputs, struct cli_operands files, const char *event,
		       struct sink *out, struct error *err)
{
	SCOPED(merge_reader) reader = {
		.sink = { .cat = out->cat, .put = take_runtime },
		.out = out,
		.inputs = inputs,
		.reached_ns = UNKNOWN,
	};

	inputs->held = spool_new(sizeof(struct held_sample), NULL);
	/* The runtime streams come first, as they decide which of perf's samples must be held. */
	for (size_t i = 1; i < files.len; i++)
		if (!read_file(&reader, files.items[i], err))
			return false;
	reader.sink.put = take_perf;
	if (!read_file(&reader, files.items[0], err) || !place_pidless_files(&reader, err) ||
	    !choose_event(&reader, event, err))
		return false;
	add_up(inputs, out);
	return merge_inputs_ok(inputs, err);
}

const struct held_sample *merge_inputs_next(struct merge_inputs *inputs)
{
	struct held_sample *held;

	while ((held = next_held(inputs)) && !is_chosen(inputs, held))
		continue;
	if (held && !held->is_runtime)
		held->sample.event = inputs->event;
	return held;
}

bool merge_inputs_ok(const struct merge_inputs *inputs, struct error *err)
{
	return spool_ok(inputs->held, err);
}

const struct merge_thread *merge_inputs_thread(const struct merge_inputs *inputs,
					       const struct held_sample *held)
{
	return &inputs->threads.items[*map_get(&inputs->thread_places, thread_key(held)) - 1];
}
