#include "join/merge/inputs.h"

#include <inttypes.h>

#include "base/number.h"
#include "import/stacks/source.h"
#include "stream/event_choice.h"
#include "stream/origin.h"
#include "stream/reader.h"

/* The runtime samples of one file that have no pid. */
struct stray {
	const char *path;
	struct merge_process samples;
};

struct gatherer {
	struct sink sink;
	struct sink *out;
	struct gathered *all;
	const char *event_name;
	struct map by_host_and_pid, by_pid, by_tid; /* each to an index + 1 */
	struct map hosts;			    /* by origin, + 1 */
	VEC(struct stray) strays;
	const char *path;
	int64_t reached_ns; /* just after the latest of perf's samples so far */
};

void gathered_fini(struct gathered *all)
{
	vec_for_each(&all->processes, process)
		merge_process_fini(process);
	vec_fini(&all->processes);
	vec_fini(&all->losses_ns);
}

static void gatherer_fini(struct gatherer *gatherer)
{
	map_fini(&gatherer->by_host_and_pid);
	map_fini(&gatherer->by_pid);
	map_fini(&gatherer->by_tid);
	map_fini(&gatherer->hosts);
	vec_for_each(&gatherer->strays, stray)
		merge_process_fini(&stray->samples);
	vec_fini(&gatherer->strays);
}

static name_id host_of(struct gatherer *gatherer, name_id origin)
{
	uint64_t *host = map_put(&gatherer->hosts, origin);

	if (!*host)
		*host = origin_get(gatherer->sink.cat, origin, "host") + UINT64_C(1);
	return (name_id)(*host - 1);
}

static struct merge_process *look_up(struct gatherer *gatherer, const struct map *index,
				     uint64_t key)
{
	const uint64_t *place = map_get(index, key);

	return place ? vec_at(&gatherer->all->processes, *place - 1) : NULL;
}

/* A stream that does not name its host may be from any. */
static struct merge_process *find_process(struct gatherer *gatherer, name_id host, int64_t pid)
{
	if (!host)
		return look_up(gatherer, &gatherer->by_pid, (uint64_t)pid);
	return look_up(gatherer, &gatherer->by_host_and_pid, map_key(host, (uint32_t)pid))
		       ?: look_up(gatherer, &gatherer->by_host_and_pid, map_key(0, (uint32_t)pid));
}

static struct merge_process *add_process(struct gatherer *gatherer, name_id host, int64_t pid)
{
	struct gathered *all = gatherer->all;
	struct merge_process *process = vec_at(&all->processes, all->processes.len);

	process->pid = pid;
	*map_put(&gatherer->by_host_and_pid, map_key(host, (uint32_t)pid)) = all->processes.len;
	*map_put(&gatherer->by_pid, (uint64_t)pid) = all->processes.len;
	return process;
}

static void note_thread(struct gatherer *gatherer, const struct merge_process *process, int64_t tid)
{
	if (tid != UNKNOWN)
		*map_put(&gatherer->by_tid, (uint64_t)tid) =
			(uint64_t)(process - gatherer->all->processes.items) + 1;
}

static bool is_error_stack(const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);

	return stack.depth &&
	       (catalog_frame(cat, stack.frames[stack.depth - 1])->flags & FRAME_ERROR);
}

static bool is_in_ns(const struct catalog *cat, event_id event)
{
	return slice_equal(catalog_event_unit(cat, event), SLICE(UNIT_NS));
}

/* As against the events that perfpipe makes, which no runtime profiler has a part in. */
static bool is_cpu_event(const struct catalog *cat, event_id event)
{
	enum event_kind kind = catalog_event_kind(cat, event);

	return kind == EVENT_KIND_CPU || kind == EVENT_KIND_OTHER;
}

static struct merge_process *owner_of_runtime(struct gatherer *gatherer, const struct record *rec)
{
	name_id host = host_of(gatherer, rec->origin);
	int64_t pid = rec->sample.pid;
	size_t strays = gatherer->strays.len;

	if (pid != UNKNOWN) {
		struct merge_process *process =
			find_process(gatherer, host, pid) ?: add_process(gatherer, host, pid);

		note_thread(gatherer, process, rec->sample.tid);
		return process;
	}
	if (!strays || gatherer->strays.items[strays - 1].path != gatherer->path)
		vec_push(&gatherer->strays, (struct stray){ .path = gatherer->path });
	return &gatherer->strays.items[gatherer->strays.len - 1].samples;
}

static void take_runtime(struct sink *sink, const struct record *rec)
{
	struct gatherer *gatherer = CONTAINER_OF(sink, struct gatherer, sink);

	if (rec->kind != RECORD_SAMPLE || !is_cpu_event(sink->cat, rec->sample.event)) {
		sink_put(gatherer->out, rec);
		return;
	}

	struct merge_process *process = owner_of_runtime(gatherer, rec);
	struct sample sample = rec->sample;
	bool is_error = is_error_stack(sink->cat, sample.stack);

	if (!is_in_ns(sink->cat, sample.event)) {
		process->rate_was_assumed |= !is_error;
		if (__builtin_mul_overflow(sample.count, DEFAULT_PERIOD_NS, &sample.weight))
			sample.weight = UINT64_MAX;
	}
	if (!is_error || !process->runtime.len)
		process->runtime_origin = rec->origin;
	vec_push(is_error ? &process->errors : &process->runtime, sample);
}

/* Plain `perf script` prints the tid alone, which is the pid only for a main thread. */
static struct merge_process *owner_of_perf(struct gatherer *gatherer, const struct record *rec)
{
	name_id host = host_of(gatherer, rec->origin);
	int64_t pid = rec->sample.pid;
	struct merge_process *process = NULL;

	if (pid == UNKNOWN) {
		pid = rec->sample.tid;
		process = look_up(gatherer, &gatherer->by_tid, (uint64_t)pid);
	}
	process = process ?: find_process(gatherer, host, pid);
	gatherer->all->perf_lacks_pids |= !process && rec->sample.pid == UNKNOWN;
	/* Any process may turn out to be a stray's. */
	if (!gatherer->strays.len)
		return process;
	process = process ?: add_process(gatherer, host, pid);
	note_thread(gatherer, process, rec->sample.tid);
	return process;
}

static bool is_merged_event(struct gatherer *gatherer, event_id event)
{
	const struct catalog *cat = gatherer->sink.cat;

	if (!gatherer->all->event &&
	    (gatherer->event_name ? event_is_named_like(cat, event, gatherer->event_name)
				  : is_cpu_event(cat, event)))
		gatherer->all->event = event;
	return event == gatherer->all->event;
}

/* Stray text between the samples, or frames without names, leave no hole in perf's coverage. */
static bool is_outage(const struct catalog *cat, const struct lost *lost)
{
	struct slice what = catalog_name(cat, lost->what);

	return !what.len || slice_equal(what, SLICE("samples")) ||
	       slice_equal(what, SLICE("records")) || slice_equal(what, SLICE("bytes"));
}

static void take_perf(struct sink *sink, const struct record *rec)
{
	struct gatherer *gatherer = CONTAINER_OF(sink, struct gatherer, sink);
	struct gathered *all = gatherer->all;
	struct merge_process *process = NULL;

	if (rec->kind == RECORD_LOST && is_outage(sink->cat, &rec->lost))
		vec_push(&all->losses_ns,
			 rec->lost.time_ns == UNKNOWN ? gatherer->reached_ns : rec->lost.time_ns);
	if (rec->kind == RECORD_SAMPLE && is_merged_event(gatherer, rec->sample.event)) {
		all->perf.count = number_add(all->perf.count, rec->sample.count);
		all->perf.weight = number_add(all->perf.weight, rec->sample.weight);
		if (time_is_sane(rec->sample.time_ns))
			gatherer->reached_ns = MAX(gatherer->reached_ns, rec->sample.time_ns + 1);
		process = owner_of_perf(gatherer, rec);
	}
	if (!process) {
		sink_put(gatherer->out, rec);
		return;
	}
	if (!process->perf.len) {
		process->perf_origin = rec->origin;
		process->perf_in_ns = is_in_ns(sink->cat, rec->sample.event);
	}
	vec_push(&process->perf, rec->sample);
}

/* The process that has one of its threads, or else the only one there is. */
static struct merge_process *owner_of_stray(struct gatherer *gatherer, const struct stray *stray,
					    struct error *err)
{
	struct merge_process *only = NULL;

	vec_for_each(&stray->samples.runtime, sample) {
		struct merge_process *process =
			look_up(gatherer, &gatherer->by_tid, (uint64_t)sample->tid);

		if (process)
			return process;
	}
	vec_for_each(&gatherer->all->processes, process) {
		if (process->perf.len && only) {
			error_set(err,
				  "%s does not say which process it is of, and perf has several, "
				  "such as %" PRId64 " and %" PRId64 "; use `unfold --pid`",
				  stray->path, only->pid, process->pid);
			return NULL;
		}
		only = process->perf.len ? process : only;
	}
	if (only && only->pid != UNKNOWN)
		sink_note(gatherer->out,
			  "%s has no pid, and is taken to be of perf's only process, %" PRId64,
			  stray->path, only->pid);
	return only ?: find_process(gatherer, 0, UNKNOWN) ?: add_process(gatherer, 0, UNKNOWN);
}

static bool place_stray(struct gatherer *gatherer, const struct stray *stray, struct error *err)
{
	struct merge_process *process = owner_of_stray(gatherer, stray, err);

	if (!process)
		return false;
	process->runtime_origin = stray->samples.runtime_origin;
	process->rate_was_assumed |= stray->samples.rate_was_assumed;
	vec_for_each(&stray->samples.runtime, sample)
		vec_push(&process->runtime, *sample);
	vec_for_each(&stray->samples.errors, sample)
		vec_push(&process->errors, *sample);
	return true;
}

static bool read_file(struct gatherer *gatherer, const char *path, struct error *err)
{
	AUTO(input) *in = input_open(path, err);

	gatherer->path = strcmp(path, "-") ? path : "standard input";
	return in && reader_read(in, &gatherer->sink, 0, err);
}

bool gather_files(struct gathered *all, struct cli_operands files, const char *event,
		  struct sink *out, struct error *err)
{
	SCOPED(gatherer) gatherer = {
		.sink = { .cat = out->cat, .put = take_runtime },
		.out = out,
		.all = all,
		.event_name = event,
		.reached_ns = UNKNOWN,
	};

	/* The runtime streams come first, as they decide which of perf's samples must be held. */
	for (size_t i = 1; i < files.len; i++)
		if (!read_file(&gatherer, files.items[i], err))
			return false;
	gatherer.sink.put = take_perf;
	if (!read_file(&gatherer, files.items[0], err))
		return false;
	vec_for_each(&gatherer.strays, stray)
		if (!place_stray(&gatherer, stray, err))
			return false;
	return true;
}
