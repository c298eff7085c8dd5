/*
 * py-spy's Chrome trace: an array of "B" and "E" events, which push and pop a thread's frames. The
 * events of one observation share their time, and its pops come first.
 *
 * There are events only where a stack changed, so the trace is read as intervals in which a thread
 * had one stack. Each becomes as many samples as it lasted periods. The trace does not say when a
 * thread slept, so where perfrec logged the thread's CPU time, only that is counted.
 */
#include "base/number.h"
#include "import/stacks/json.h"
#include "import/stacks/pyspy.h"
#include "import/stacks/thread_log.h"
#include "import/stacks/timed.h"
#include "stream/origin.h"

/* Ten years, so that no sum of times can wrap. */
#define MAX_TRACE_US (UINT64_C(315360000) * 1000000)

/* Twice what py-spy will walk. Each event can cost a whole stack, so the limit is a low one. */
#define MAX_TRACE_DEPTH 8192

/* How many samples a thread may be ahead of its time before the excess is forgiven. */
#define MAX_DEBT_SAMPLES 8

struct event_fields {
	name_id name, file;
	uint64_t line, pthread, time_us;
	int64_t pid;
	char phase;
	bool has_time, from_pyspy;
};

/* A frame, or with a name and no frame one of py-spy's rows for a process or a thread. */
struct level {
	frame_id frame;
	name_id name;
};

/* py-spy keeps one stack for each pthread_t, which a forked child shares with its parent. */
struct thread_stack {
	VEC(struct level) levels;
	size_t open_interval; /* index + 1 */
};

struct interval {
	int64_t start_ns, end_ns;
	int64_t pid, tid;
	uint64_t pthread;
	stack_id stack;
	name_id comm;
};

struct trace_reader {
	struct json_visitor visitor;
	struct draft draft;
	struct event_fields event;
	struct event_fields
		observation; /* the last event, unless its observation has been closed */
	struct intern pthreads;
	VEC(struct thread_stack) threads;
	VEC(struct interval) intervals;
	int64_t last_ns;
	uint64_t events, foreign_events, too_deep;
};

static void trace_reader_fini(struct trace_reader *reader)
{
	draft_fini(&reader->draft);
	intern_fini(&reader->pthreads);
	vec_for_each(&reader->threads, thread)
		vec_fini(&thread->levels);
	vec_fini(&reader->threads);
	vec_fini(&reader->intervals);
}

static struct thread_stack *thread_of(struct trace_reader *reader, uint64_t pthread)
{
	return vec_at(&reader->threads, intern_add(&reader->pthreads, KEY_OF(pthread)));
}

/* Without --threads, or before Python 3.11, only the root of its stack tells the main thread. */
static bool is_main_thread(const struct draft *draft)
{
	const struct catalog *cat = draft->cat;
	struct slice root = catalog_name(cat, catalog_frame(cat, draft->frames.items[0])->symbol);

	return slice_equal(catalog_name(cat, draft->sample.comm), SLICE("MainThread")) ||
	       slice_equal(root, SLICE("<module>")) ||
	       slice_equal(root, SLICE("_run_module_as_main"));
}

static void open_interval(struct trace_reader *reader, struct thread_stack *thread, int64_t time_ns)
{
	struct draft *draft = &reader->draft;
	struct sample *sample = &draft->sample;

	if (thread->levels.len > MAX_TRACE_DEPTH) {
		reader->too_deep++;
		return;
	}
	draft_reset(draft);
	sample->pid = reader->observation.pid;
	vec_for_each(&thread->levels, level)
		if (level->frame)
			draft_push(draft, level->frame);
		else
			pyspy_take_owner(draft, catalog_name(draft->cat, level->name));
	if (!draft->frames.len)
		draft_push(draft, pyspy_no_frame(draft->cat));
	if (sample->tid == UNKNOWN && is_main_thread(draft))
		sample->tid = sample->pid;
	draft_finish(draft);
	vec_push(&reader->intervals,
		 (struct interval){ time_ns, time_ns, sample->pid, sample->tid,
				    reader->observation.pthread, sample->stack, sample->comm });
	thread->open_interval = reader->intervals.len;
}

static void close_interval(struct trace_reader *reader, struct thread_stack *thread,
			   int64_t time_ns)
{
	if (!thread->open_interval)
		return;

	struct interval *interval = &reader->intervals.items[thread->open_interval - 1];

	interval->end_ns = MAX(interval->start_ns, time_ns);
	thread->open_interval = 0;
}

static void close_observation(struct trace_reader *reader)
{
	if (!reader->observation.phase)
		return;

	struct thread_stack *thread = thread_of(reader, reader->observation.pthread);
	int64_t time_ns = (int64_t)reader->observation.time_us * NS_PER_US;

	close_interval(reader, thread, time_ns);
	if (thread->levels.len)
		open_interval(reader, thread, time_ns);
	reader->observation.phase = 0;
}

static struct level level_of(struct trace_reader *reader, const struct event_fields *event)
{
	struct catalog *cat = reader->draft.cat;
	struct slice name = catalog_name(cat, event->name);

	if (!event->file && pyspy_take_owner(&reader->draft, name))
		return (struct level){ .name = event->name };
	return (struct level){ .frame = pyspy_frame(cat, name, catalog_name(cat, event->file),
						    (uint32_t)event->line) };
}

static void take_event(struct trace_reader *reader, const struct event_fields *event)
{
	const struct event_fields *last = &reader->observation;

	if (event->time_us != last->time_us || event->pthread != last->pthread ||
	    event->pid != last->pid || (event->phase == 'E' && last->phase == 'B'))
		close_observation(reader);

	struct thread_stack *thread = thread_of(reader, event->pthread);

	if (event->phase == 'B')
		vec_push(&thread->levels, level_of(reader, event));
	else if (thread->levels.len)
		thread->levels.len--;
	reader->observation = *event;
	reader->last_ns = MAX(reader->last_ns, (int64_t)event->time_us * NS_PER_US);
	reader->events++;
}

static void on_value(struct json_visitor *visitor, size_t depth, struct slice key,
		     struct slice text)
{
	struct trace_reader *reader = CONTAINER_OF(visitor, struct trace_reader, visitor);
	struct event_fields *event = &reader->event;

	(void)depth;
	if (slice_equal(key, SLICE("name")))
		event->name = catalog_add_name(reader->draft.cat, text);
	else if (slice_equal(key, SLICE("filename")))
		event->file = catalog_add_name(reader->draft.cat, text);
	else if (slice_equal(key, SLICE("line")))
		number_parse(text, &event->line);
	else if (slice_equal(key, SLICE("cat")))
		event->from_pyspy = slice_equal(text, SLICE("py-spy"));
	else if (slice_equal(key, SLICE("ph")) && text.len == 1)
		event->phase = text.ptr[0];
	else if (slice_equal(key, SLICE("pid")))
		dialect_parse_id(text, &event->pid);
	else if (slice_equal(key, SLICE("tid")))
		number_parse(text, &event->pthread);
	else if (slice_equal(key, SLICE("ts")))
		event->has_time =
			number_parse(text, &event->time_us) && event->time_us < MAX_TRACE_US;
}

static void on_object(struct json_visitor *visitor, size_t depth, struct slice key)
{
	struct trace_reader *reader = CONTAINER_OF(visitor, struct trace_reader, visitor);
	struct event_fields *event = &reader->event;

	(void)key;
	if (depth > 1)
		return;
	if (event->from_pyspy && event->has_time && (event->phase == 'B' || event->phase == 'E'))
		take_event(reader, event);
	else
		reader->foreign_events++;
	*event = (struct event_fields){ .pid = UNKNOWN };
}

/* Both bounds err on the early side, so the later is the better. */
static int64_t find_zero(const struct source *source, int64_t length_ns)
{
	int64_t by_end_ns = source->end_ns == UNKNOWN ? UNKNOWN : source->end_ns - length_ns;

	return MAX(source->start_ns, by_end_ns);
}

/* The key of the function at @depth, in the thread of @interval. */
static void function_key(const struct catalog *cat, const struct interval *interval, size_t depth,
			 uint64_t key[2])
{
	const struct frame *frame =
		catalog_frame(cat, catalog_stack(cat, interval->stack).frames[depth]);

	key[0] = interval->pthread;
	key[1] = map_key(frame->symbol, frame->file);
}

static stack_id mark_truncated(struct draft *draft, stack_id id)
{
	struct stack stack = catalog_stack(draft->cat, id);

	draft_reset(draft);
	draft_push(draft, catalog_add_symbol(draft->cat, SLICE(MARKER_TRUNCATED), FRAME_MARKER));
	for (size_t i = 0; i < stack.depth; i++)
		draft_push(draft, stack.frames[i]);
	draft_finish(draft);
	return draft->sample.stack;
}

/* Whether @interval starts in a function that stays on its thread's stack until that ends. */
static bool has_lasting_root(const struct catalog *cat, const struct interval *interval)
{
	frame_id root = catalog_stack(cat, interval->stack).frames[0];
	struct slice name = catalog_name(cat, catalog_frame(cat, root)->symbol);

	return slice_equal(name, SLICE("<module>")) || slice_equal(name, SLICE("_bootstrap")) ||
	       slice_equal(name, SLICE("_run_module_as_main"));
}

/*
 * If py-spy reads a frame while it returns, the frame has let go of its caller, and the walk ends
 * there with no error. Such a stack starts in a function that its thread is elsewhere seen to call,
 * or lacks a lasting root that the thread has both before and after it.
 */
static void find_truncated(struct trace_reader *reader)
{
	const struct catalog *cat = reader->draft.cat;
	SCOPED(intern) called = { 0 };
	SCOPED(map) started = { 0 };
	SCOPED(map) rooted_to_come = { 0 };
	SCOPED(map) rooted_before = { 0 };
	uint64_t key[2];

	vec_for_each(&reader->intervals, interval) {
		for (size_t i = 1; i < catalog_stack(cat, interval->stack).depth; i++) {
			function_key(cat, interval, i, key);
			intern_add(&called, KEY_OF(key));
		}
		*map_put(&rooted_to_come, interval->pthread) += has_lasting_root(cat, interval);
	}
	/* While the interpreter starts, importlib's functions really are roots. */
	vec_for_each(&reader->intervals, interval) {
		uint64_t *to_come = map_put(&rooted_to_come, interval->pthread);
		bool is_rooted = has_lasting_root(cat, interval);
		bool lacks_root =
			!is_rooted && *to_come && map_get(&rooted_before, interval->pthread);

		*to_come -= is_rooted;
		if (is_rooted)
			map_put(&rooted_before, interval->pthread);
		function_key(cat, interval, 0, key);
		if (!lacks_root && intern_find(&called, KEY_OF(key)) == INTERN_ABSENT)
			map_put(&started, interval->pthread);
		else if (map_get(&started, interval->pthread))
			interval->stack = mark_truncated(&reader->draft, interval->stack);
	}
}

/* Turns a thread's time into whole samples. Each interval began with an observation, so it has one.
 */
struct meter {
	struct sink *sink;
	struct record rec;
	int64_t period_ns;
	int64_t *unspent_ns; /* the thread's time that no sample stands for yet */
	bool owes_sample;
};

/* Carrying the remainder over keeps a thread's total true however short its intervals are. */
static void meter_add(struct meter *meter, int64_t time_ns, int64_t used_ns)
{
	int64_t available_ns = *meter->unspent_ns + used_ns;
	int64_t count = MAX(available_ns / meter->period_ns, (int64_t)meter->owes_sample);

	*meter->unspent_ns =
		MAX(available_ns - count * meter->period_ns, -MAX_DEBT_SAMPLES * meter->period_ns);
	meter->owes_sample = false;
	meter->rec.sample.time_ns = time_ns;
	meter->rec.sample.count = (uint64_t)count;
	meter->rec.sample.weight = (uint64_t)(count * meter->period_ns);
	if (count)
		sink_put(meter->sink, &meter->rec);
}

static void meter_add_bursts(struct meter *meter, const struct logged_thread *thread,
			     int64_t start_ns, int64_t end_ns)
{
	for (size_t i = logged_thread_seek(thread, start_ns); i < thread->bursts.len; i++) {
		const struct cpu_burst *burst = &thread->bursts.items[i];
		int64_t from_ns = MAX(start_ns, burst->start_ns);
		int64_t overlap_ns = MIN(end_ns, burst->end_ns) - from_ns;

		if (overlap_ns <= 0)
			break;

		double share = (double)overlap_ns / (double)(burst->end_ns - burst->start_ns);

		meter_add(meter, meter->owes_sample ? start_ns : from_ns,
			  (int64_t)(share * (double)burst->cpu_ns));
	}
}

static void put_interval(struct meter *meter, const struct interval *interval, int64_t zero_ns,
			 const struct source *source)
{
	int64_t start_ns = zero_ns + interval->start_ns, end_ns = zero_ns + interval->end_ns;
	const struct logged_thread *thread = thread_log_find(source->threads, interval->pthread,
							     interval->tid, start_ns, end_ns);
	struct sample *sample = &meter->rec.sample;

	sample->pid = interval->pid == UNKNOWN ? source->pid : interval->pid;
	sample->tid = thread ? thread->tid : interval->tid;
	sample->comm = thread ? thread->comm : interval->comm;
	sample->stack = interval->stack;
	meter->owes_sample = true;
	if (thread)
		meter_add_bursts(meter, thread, start_ns, end_ns);
	/* A thread that the log missed did not live long. */
	if (meter->owes_sample)
		meter_add(meter, start_ns, source->threads ? 0 : end_ns - start_ns);
}

static void put_samples(struct trace_reader *reader, const struct source *source, struct sink *sink)
{
	int64_t zero_ns = find_zero(source, reader->last_ns);
	name_id origin =
		origin_set(sink->cat, source->origin, ORIGIN_MEASURES,
			   source->threads ? SLICE(MEASURES_CPU) : SLICE(MEASURES_CHANGES));

	if (source->realtime_offset_ns == UNKNOWN)
		origin = origin_set(sink->cat, origin, "clock",
				    zero_ns == UNKNOWN ? SLICE("relative") : SLICE("realtime"));
	vec_for_each(&reader->threads, thread)
		close_interval(reader, thread, reader->last_ns);
	/* perfrec's py-spy does not stop the process. */
	if (source->threads)
		find_truncated(reader);

	SCOPED(map) unspent = { 0 };
	struct meter meter = {
		.sink = sink,
		.rec = { .kind = RECORD_SAMPLE, .origin = origin, .sample = SAMPLE_INIT },
		.period_ns = source->period_ns ?: DEFAULT_PERIOD_NS,
	};

	meter.rec.sample.event = catalog_add_perf_event(sink->cat, SLICE(EVENT_CPU_CLOCK));
	vec_for_each(&reader->intervals, interval) {
		meter.unspent_ns =
			(int64_t *)map_put(&unspent, interval->pthread ^ (uint64_t)interval->pid);
		put_interval(&meter, interval, zero_ns == UNKNOWN ? 0 : zero_ns, source);
	}
}

bool pyspy_trace_read(struct input *in, const struct source *source, struct sink *sink,
		      struct error *err)
{
	SCOPED(trace_reader) reader = {
		.visitor = { on_value, on_object },
		.draft.cat = sink->cat,
		.event.pid = UNKNOWN,
	};
	bool whole = json_walk_input(in, &reader.visitor);

	if (reader.foreign_events && !reader.events)
		return error_set(err,
				 "%s: this JSON is not py-spy's Chrome trace; record with "
				 "`py-spy record --format chrometrace` or `--format raw`",
				 input_name(in));
	/* After a cut, the last observation may lack frames, and would be a stack that never was.
	 */
	if (whole)
		close_observation(&reader);
	put_samples(&reader, source, sink);
	if (reader.foreign_events)
		sink_lose(sink, (int64_t)reader.foreign_events, "events", "%s: not py-spy's",
			  input_name(in));
	if (reader.too_deep)
		sink_lose(sink, (int64_t)reader.too_deep, "samples", "%s: over %d frames deep",
			  input_name(in), MAX_TRACE_DEPTH);
	if (!whole || input_damage(in))
		sink_lose(sink, UNKNOWN, "samples", "%s: %s", input_name(in),
			  input_damage(in) ?: "the JSON is cut or damaged");
	if (reader.intervals.len && !source->threads)
		sink_note(
			sink,
			"%s: this format says when a stack changed and not when a thread slept, so "
			"its weights are wall-clock time until merge-scale joins it to perf's",
			input_name(in));
	return true;
}
