/*
 * The records come in the order of their times. Those of mappings, names, forks and exits keep a
 * picture of each process up to date, and a sample's addresses are named against that picture.
 */
#include "import/perfdata/convert.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/progress.h"
#include "import/perfdata/stacks.h"
#include "stream/sample_queue.h"
#include "stream/stack_root.h"

#define CATALOG_MAX_BYTES ((size_t)24 << 20)
#define RECORDS_PER_PAUSE 512

/* A uprobe's raw data: the common fields, the probe's address, and then its argument. */
#define LAUNCH_ID_OFFSET 16

/* What the kernel and perf themselves say that a recording lacks. */
struct lost_counts {
	uint64_t overflowed;	    /* records that found a buffer full */
	uint64_t overflowed_at_end; /* the same, as perf counted them when it stopped */
	uint64_t dropped;	    /* samples that the hardware gave up on */
	uint64_t throttles;
	uint64_t unlisted_processes;
};

#define FEW_MISSED_PERIODS 16

static void add_lost_samples(struct lost_counts *counts, const struct perf_record *rec)
{
	/* From 6.1 perf ends with each event's total. That has no time, unlike the kernel's. */
	uint64_t *sum = rec->time_ns ? &counts->dropped : &counts->overflowed_at_end;

	if (!(rec->misc & MISC_LOST_BY_FILTER))
		*sum = number_add(*sum, rec->lost);
}

static void lost_counts_add(struct lost_counts *counts, const struct perf_record *rec)
{
	switch (rec->type) {
	case PERF_RECORD_LOST:
		counts->overflowed = number_add(counts->overflowed, rec->lost);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		add_lost_samples(counts, rec);
		break;
	case PERF_RECORD_THROTTLE:
		counts->throttles++;
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		counts->unlisted_processes +=
			!!(rec->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT);
		break;
	}
}

/*
 * A full buffer leaves a PERF_RECORD_LOST as soon as it has room again. Without one, perf's total
 * is of periods that passed while the timer's interrupt was still taking the sample before. Linux
 * 7.3 counts those: a few in a thousand at 50 kHz, and now and then one at 10 kHz. That is no more
 * than what any clock loses to a late timer, and no kernel reports that.
 */
static void report_overflow(const struct lost_counts *counts, uint64_t samples,
			    const char *file_name, struct sink *sink)
{
	uint64_t lost = MAX(counts->overflowed, counts->overflowed_at_end);

	if (counts->overflowed || lost > MAX(FEW_MISSED_PERIODS, samples / 100))
		sink_lose(sink, (int64_t)MIN(lost, INT64_MAX), "samples",
			  "%s could not keep up while it recorded %s; lower -F",
			  counts->overflowed ? "perf" : "the kernel", file_name);
}

static void lost_counts_report(const struct lost_counts *counts, uint64_t samples,
			       const char *file_name, struct sink *sink)
{
	report_overflow(counts, samples, file_name, sink);
	if (counts->dropped)
		sink_lose(sink, (int64_t)MIN(counts->dropped, INT64_MAX), "samples",
			  "the kernel dropped them while perf recorded %s", file_name);
	if (counts->throttles)
		sink_lose(sink, UNKNOWN, "samples",
			  "the kernel throttled the sampling of %s %" PRIu64 " %s; lower -F",
			  file_name, counts->throttles, counts->throttles == 1 ? "time" : "times");
	if (counts->unlisted_processes)
		sink_note(
			sink,
			"%s: perf gave up listing a process's mappings, so frames may be unknown; "
			"raise --proc-map-timeout",
			file_name);
}

/* A thread that stays in the kernel for this many bytes of samples is not waited for. */
#define MAX_WAITING_BYTES ((size_t)16 << 20)

struct waiting_thread {
	uint64_t cookie;
	struct buf records;
};

/*
 * Samples that wait for the user's part of their call chain. From Linux 6.19 a chain may end in a
 * cookie, and the rest follows in a record of its own when the thread goes back to user mode.
 */
struct deferred {
	/* Gets each sample back, with an empty @user_chain if that never came. */
	void (*release)(struct deferred *deferred, const struct perf_record *sample,
			struct slice user_chain);
	struct map place_by_tid; /* in @threads, plus 1 */
	VEC(struct waiting_thread) threads;
	uint64_t unanswered;
};

static void deferred_fini(struct deferred *deferred)
{
	vec_for_each(&deferred->threads, thread)
		buf_fini(&thread->records);
	vec_fini(&deferred->threads);
	map_fini(&deferred->place_by_tid);
}

/* @answer may be NULL. */
static void release(struct deferred *deferred, const struct perf_events *events,
		    struct waiting_thread *thread, const struct perf_deferred *answer)
{
	bool is_answered = answer && answer->cookie == thread->cookie;

	for (struct slice rest = buf_slice(&thread->records); rest.len;) {
		struct slice bytes = slice_head(rest, perf_record_header(rest).size);
		struct perf_record sample;

		if (perf_record_decode(events, bytes, &sample) != FIT_NONE)
			deferred->release(deferred, &sample,
					  is_answered ? answer->callchain : SLICE(""));
		deferred->unanswered += !is_answered;
		rest = slice_skip(rest, bytes.len);
	}
	buf_fini(&thread->records);
}

/* Keeps the sample @rec and returns true, if its chain ends in a cookie. */
static bool deferred_hold(struct deferred *deferred, const struct perf_events *events,
			  const struct perf_record *rec)
{
	struct slice chain = rec->sample.callchain;
	size_t words = word_count(chain);

	if (likely(words < 2 || word_at(chain, words - 2) != CONTEXT_USER_DEFERRED))
		return false;

	uint64_t *place = map_put(&deferred->place_by_tid, rec->tid);

	if (!*place)
		*place = deferred->threads.len + 1;

	struct waiting_thread *thread = vec_at(&deferred->threads, *place - 1);
	uint64_t cookie = word_at(chain, words - 1);

	if (thread->cookie != cookie || thread->records.len > MAX_WAITING_BYTES)
		release(deferred, events, thread, NULL);
	thread->cookie = cookie;
	buf_add(&thread->records, perf_record_bytes(rec));
	return true;
}

/* Releases the samples of @rec's thread. @rec is a deferred chain, or the thread's exit. */
static void deferred_answer(struct deferred *deferred, const struct perf_events *events,
			    const struct perf_record *rec)
{
	const uint64_t *place = map_get(&deferred->place_by_tid, rec->tid);

	if (place)
		release(deferred, events, &deferred->threads.items[*place - 1],
			rec->type == TYPE_CALLCHAIN_DEFERRED ? &rec->deferred : NULL);
}

static void deferred_release_all(struct deferred *deferred, const struct perf_events *events)
{
	vec_for_each(&deferred->threads, thread)
		release(deferred, events, thread, NULL);
}

struct event_use {
	event_id id; /* 0 until it is first needed */
	bool is_launch;
};

struct converter {
	struct perf_file *file;
	const struct perf_header *header;
	const struct setting *setting;
	struct writer *writer;
	struct sink *sink;

	struct images images;
	struct tasks tasks;
	struct stacks *stacks;
	struct sample_queue queue;
	struct stack stack; /* of the sample at hand */
	bool is_stack_cut;
	struct deferred deferred;
	struct lost_counts counts;
	VEC(struct event_use) events;
	struct intern counter_keys;
	VEC(uint64_t) counter_values;
	uint64_t samples;
};

static int64_t known_id(uint32_t id)
{
	return id == PERF_NO_ID ? UNKNOWN : id;
}

/* The probe of `perfrec --launch-stacks uprobe`. If perf was killed, only its file's name tells. */
static bool is_launch_probe(const struct converter *conv, const struct perf_event *event)
{
	struct slice name = slice_of(event->name);

	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return false;
	if (event->is_name_recorded)
		return slice_starts_with(name, SLICE("perfpipe")) &&
		       slice_ends_with(name, SLICE(":launch"));
	return conv->setting->is_recording &&
	       slice_equal(slice_basename(slice_of(perf_file_name(conv->file))),
			   SLICE("launches.data"));
}

static const struct event_use *use_event(struct converter *conv, const struct perf_event *event)
{
	struct event_use *use = vec_at(&conv->events, event->number);

	if (unlikely(!use->id)) {
		use->id = catalog_add_perf_event(conv->sink->cat, slice_of(event->name));
		use->is_launch = is_launch_probe(conv, event);
	}
	return use;
}

static void queue_record(struct converter *conv, const struct record *rec)
{
	sample_queue_add(&conv->queue, rec, conv->stack,
			 conv->is_stack_cut ? stack_mark_truncated : NULL);
}

static void put_launch(struct converter *conv, const struct sample *sample, struct slice raw)
{
	struct record rec = { .kind = RECORD_LAUNCH, .origin = conv->sink->origin };
	struct cursor cur = cursor_over(raw);

	cursor_bytes(&cur, LAUNCH_ID_OFFSET);

	uint32_t correlation = cursor_u32(&cur);

	rec.launch = (struct launch){ .time_ns = sample->time_ns,
				      .pid = sample->pid,
				      .tid = sample->tid,
				      .correlation = cursor_ok(&cur) ? correlation : UNKNOWN,
				      .comm = sample->comm };
	queue_record(conv, &rec);
}

/* A counter only goes up. An inherited one counts for each thread by itself. */
static uint64_t counter_growth(struct converter *conv, const struct perf_record *rec,
			       struct perf_counter counter)
{
	uint64_t key[] = { counter.id, rec->event->attr.inherit ? rec->tid : 0 };
	uint64_t *last =
		vec_at(&conv->counter_values, intern_add(&conv->counter_keys, KEY_OF(key)));
	uint64_t growth = counter.value - (counter.value < *last ? 0 : *last);

	*last = counter.value;
	return growth;
}

/* With `-e '{a,b}:S'` only the leader samples, and each member weighs what it counted since. */
static void put_counters(struct converter *conv, const struct perf_record *rec, struct record *out)
{
	struct cursor cur = cursor_over(rec->sample.counters);

	for (struct perf_counter counter; perf_counter_next(rec->event, &cur, &counter);) {
		const struct perf_event *event =
			perf_events_find(&conv->header->events, counter.id);

		out->sample.weight = counter_growth(conv, rec, counter);
		out->sample.event = use_event(conv, event ?: rec->event)->id;
		if (out->sample.weight)
			queue_record(conv, out);
	}
}

static void put_sample(struct converter *conv, const struct perf_record *rec,
		       struct slice late_chain)
{
	struct record out = { .kind = RECORD_SAMPLE, .origin = conv->sink->origin };
	struct thread *thread = tasks_thread(&conv->tasks, rec);
	struct event_use event = *use_event(conv, rec->event);
	const struct perf_event_attr *attr = &rec->event->attr;

	if (perf_record_mode(rec) == PERF_RECORD_MISC_USER)
		tasks_enter_user_mode(&conv->tasks, thread->process);
	out.sample = SAMPLE_INIT;
	if ((attr->sample_type & PERF_SAMPLE_TIME) && rec->time_ns != PERF_NO_TIME)
		out.sample.time_ns = (int64_t)rec->time_ns;
	out.sample.pid = known_id(rec->pid);
	out.sample.tid = known_id(rec->tid);
	out.sample.cpu = known_id(rec->cpu);
	out.sample.event = event.id;
	out.sample.weight = rec->sample.period;
	conv->stack =
		stacks_take(conv->stacks, rec, thread->process, late_chain, &conv->is_stack_cut);
	out.sample.comm = catalog_add_name(conv->sink->cat, buf_slice(&thread->comm));
	conv->samples++;
	if (event.is_launch)
		put_launch(conv, &out.sample, rec->sample.raw);
	else if (rec->sample.counters.len && (attr->read_format & PERF_FORMAT_ID))
		put_counters(conv, rec, &out);
	else
		queue_record(conv, &out);
}

/* Some perfs swap the pid and the tid of the waits that they write as they end. */
static void put_off_cpu(struct converter *conv, struct perf_record rec)
{
	struct event_use *use = vec_at(&conv->events, rec.event->number);
	uint32_t pid = rec.pid;

	if (tasks_has_thread(&conv->tasks, rec.tid, rec.pid)) {
		rec.pid = rec.tid;
		rec.tid = pid;
	}
	if (!use->id)
		use->id = catalog_add_perf_event(conv->sink->cat, SLICE(OFF_CPU_EVENT));
	put_sample(conv, &rec, SLICE(""));
}

static void put_released(struct deferred *deferred, const struct perf_record *sample,
			 struct slice user_chain)
{
	put_sample(CONTAINER_OF(deferred, struct converter, deferred), sample, user_chain);
}

static bool samples_kernel(const struct perf_header *header)
{
	vec_for_each(&header->events.list, event)
		if (!(*event)->attr.exclude_kernel)
			return true;
	return false;
}

static bool has_off_cpu_event(const struct perf_header *header)
{
	vec_for_each(&header->events.list, event)
		if (perf_event_may_be_off_cpu(*event))
			return true;
	return false;
}

static void take_mmap(struct converter *conv, const struct perf_record *rec)
{
	unsigned mode = perf_record_mode(rec);

	if (mode == PERF_RECORD_MISC_KERNEL) {
		struct mapping mapping = images_map_kernel(&conv->images, &rec->mmap);

		stacks_map_kernel(conv->stacks, mapping);
		if (mapping.image && mapping.image->id.kind == BINARY_KERNEL &&
		    samples_kernel(conv->header))
			binary_prefetch(images_binary(&conv->images, mapping.image));
	} else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER) {
		tasks_map(&conv->tasks, rec, images_map_user(&conv->images, rec));
	}
}

static void take_record(struct converter *conv, const struct perf_record *rec)
{
	const struct perf_events *events = &conv->header->events;

	switch (rec->type) {
	case PERF_RECORD_SAMPLE:
		if (unlikely(rec->sample.is_off_cpu))
			put_off_cpu(conv, *rec);
		else if (!deferred_hold(&conv->deferred, events, rec))
			put_sample(conv, rec, SLICE(""));
		return;
	case TYPE_CALLCHAIN_DEFERRED:
		deferred_answer(&conv->deferred, events, rec);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mmap(conv, rec);
		break;
	case TYPE_KSYMBOL:
		stacks_map_kernel(conv->stacks, images_map_ksymbol(&conv->images, &rec->ksymbol));
		break;
	case PERF_RECORD_COMM:
		tasks_comm(&conv->tasks, rec);
		break;
	case PERF_RECORD_FORK:
		tasks_fork(&conv->tasks, rec);
		break;
	case PERF_RECORD_EXIT:
		deferred_answer(&conv->deferred, events, rec);
		tasks_exit(&conv->tasks, rec);
		break;
	}
	lost_counts_add(&conv->counts, rec);
}

static void start_segment(struct converter *conv)
{
	conv->sink->origin = setting_origin(conv->setting, conv->header, conv->sink->cat);
}

static void bound_memory(struct converter *conv)
{
	if (catalog_size(conv->sink->cat) <= CATALOG_MAX_BYTES)
		return;
	sample_queue_flush(&conv->queue);
	if (conv->writer)
		writer_restart(conv->writer);
	catalog_clear(conv->sink->cat);
	stacks_forget_frames(conv->stacks);
	conv->events.len = 0;
	start_segment(conv);
}

static void take_records(struct converter *conv, struct perf_record rec)
{
	SCOPED(progress) bar;
	uint64_t count = 0;

	progress_init(&bar, perf_file_name(conv->file), perf_file_size(conv->file));
	images_prefetch(&conv->images);
	/* Its totals come last, and are of threads that ended at any time. */
	conv->tasks.keeps_exited = has_off_cpu_event(conv->header);
	do {
		take_record(conv, &rec);
		if (++count % RECORDS_PER_PAUSE == 0) {
			progress_update(&bar, perf_file_position(conv->file));
			bound_memory(conv);
		}
	} while (perf_file_next(conv->file, &rec));
	deferred_release_all(&conv->deferred, &conv->header->events);
	sample_queue_flush(&conv->queue);
}

static void report(struct converter *conv)
{
	const char *name = perf_file_name(conv->file);

	perf_file_report(conv->file, conv->sink);
	lost_counts_report(&conv->counts, conv->samples, name, conv->sink);
	stacks_report(conv->stacks, name, conv->sink);
	images_report(&conv->images, conv->sink);
	if (conv->deferred.unanswered)
		sink_lose(conv->sink, (int64_t)conv->deferred.unanswered, "user stacks",
			  "the kernel deferred them, and they are not in %s", name);
	if (!conv->samples && conv->header->events.list.len && !conv->setting->is_recording)
		sink_note(
			conv->sink,
			"%s has no samples: if it is whole, the program was too short or too idle "
			"for the sampling rate",
			name);
}

void convert_file(const struct conversion *job)
{
	const struct perf_header *header = perf_file_header(job->file);
	struct converter conv = {
		.file = job->file,
		.header = header,
		.setting = job->setting,
		.writer = job->writer,
		.sink = job->sink,
		.images = { .header = header, .binaries = job->binaries },
		.queue.sink = job->sink,
		.deferred.release = put_released,
	};

	conv.stacks = stacks_new(&conv.images, conv.sink->cat);
	start_segment(&conv);
	if (job->first)
		take_records(&conv, *job->first);
	report(&conv);

	stacks_free(conv.stacks);
	sample_queue_fini(&conv.queue);
	deferred_fini(&conv.deferred);
	tasks_fini(&conv.tasks);
	images_fini(&conv.images);
	vec_fini(&conv.events);
	intern_fini(&conv.counter_keys);
	vec_fini(&conv.counter_values);
}
