/*
 * py-spy's Chrome trace: an array of "B" and "E" events, which push and pop a thread's frames. The
 * events of one sighting share their time, and its pops come first.
 */
#include "base/number.h"
#include "import/stacks/json.h"
#include "import/stacks/pyspy.h"
#include "import/stacks/repair_truncated.h"
#include "import/stacks/spans.h"
#include "import/stacks/timed.h"
#include "stream/origin.h"

/* Ten years, so that no sum of times can wrap. */
#define MAX_TRACE_US (UINT64_C(315360000) * 1000000)

/* Twice what py-spy will walk. Each event can cost a whole stack, so the limit is a low one. */
#define MAX_TRACE_DEPTH 8192

/* So many sightings are enough to line the trace up with the journal. */
#define LAG_TIMES 64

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
struct lane {
	VEC(struct level) levels;
	size_t open_span; /* index + 1 */
};

struct trace_reader {
	struct json_visitor visitor;
	struct draft draft;
	struct event_fields event;
	struct event_fields sighting; /* the last event, unless its sighting has been closed */
	struct intern pthreads;
	VEC(struct lane) lanes;
	struct span_list spans;
	int64_t last_ns;
	uint64_t events, foreign_events, too_deep;
};

static void trace_reader_fini(struct trace_reader *reader)
{
	draft_fini(&reader->draft);
	intern_fini(&reader->pthreads);
	vec_for_each(&reader->lanes, lane)
		vec_fini(&lane->levels);
	vec_fini(&reader->lanes);
	vec_fini(&reader->spans);
}

static struct lane *lane_of(struct trace_reader *reader, uint64_t pthread)
{
	return vec_at(&reader->lanes, intern_add(&reader->pthreads, KEY_OF(pthread)));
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

static void open_span(struct trace_reader *reader, struct lane *lane, int64_t time_ns)
{
	struct draft *draft = &reader->draft;
	struct sample *sample = &draft->sample;

	if (lane->levels.len > MAX_TRACE_DEPTH) {
		reader->too_deep++;
		return;
	}
	draft_reset(draft);
	sample->pid = reader->sighting.pid;
	vec_for_each(&lane->levels, level)
		if (level->frame)
			draft_push(draft, level->frame);
		else
			pyspy_take_owner(draft, catalog_name(draft->cat, level->name));
	if (!draft->frames.len)
		draft_push(draft, pyspy_no_frame(draft->cat));
	if (sample->tid == UNKNOWN && is_main_thread(draft))
		sample->tid = sample->pid;
	draft_finish(draft);
	vec_push(&reader->spans, span_of_sample(sample, reader->sighting.pthread, time_ns));
	lane->open_span = reader->spans.len;
}

static void close_span(struct trace_reader *reader, struct lane *lane, int64_t time_ns)
{
	if (!lane->open_span)
		return;

	struct span *span = &reader->spans.items[lane->open_span - 1];

	span->end_ns = MAX(span->start_ns, time_ns);
	lane->open_span = 0;
}

static void close_sighting(struct trace_reader *reader)
{
	if (!reader->sighting.phase)
		return;

	struct lane *lane = lane_of(reader, reader->sighting.pthread);
	int64_t time_ns = (int64_t)reader->sighting.time_us * NS_PER_US;

	close_span(reader, lane, time_ns);
	if (lane->levels.len)
		open_span(reader, lane, time_ns);
	reader->sighting.phase = 0;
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
	const struct event_fields *last = &reader->sighting;

	if (event->time_us != last->time_us || event->pthread != last->pthread ||
	    event->pid != last->pid || (event->phase == 'E' && last->phase == 'B'))
		close_sighting(reader);

	struct lane *lane = lane_of(reader, event->pthread);

	if (event->phase == 'B')
		vec_push(&lane->levels, level_of(reader, event));
	else if (lane->levels.len)
		lane->levels.len--;
	reader->sighting = *event;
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

static void shift_spans(struct span_list *spans, int64_t by_ns)
{
	vec_for_each(spans, span) {
		span->start_ns += by_ns;
		span->end_ns += by_ns;
	}
}

static int64_t find_lag(const struct span_list *spans, const struct look_list *looks)
{
	int64_t times_ns[LAG_TIMES];
	size_t count = MIN(spans->len, LAG_TIMES);

	for (size_t i = 0; i < count; i++)
		times_ns[i] = spans->items[i].start_ns;
	return looks_find_lag(looks, times_ns, count);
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
	vec_for_each(&reader->lanes, lane)
		close_span(reader, lane, reader->last_ns);
	if (zero_ns != UNKNOWN)
		shift_spans(&reader->spans, zero_ns);
	if (source->threads) {
		shift_spans(&reader->spans, find_lag(&reader->spans, &source->threads->looks));
		torn_mend(&reader->spans, sink->cat);
	}
	spans_put(&reader->spans, source, origin, sink);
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
	/* After a cut, the last sighting may lack frames, and would be a stack that never was. */
	if (whole)
		close_sighting(&reader);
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
	if (reader.spans.len && !source->threads)
		sink_note(
			sink,
			"%s: this format says when a stack changed and not when a thread slept, so "
			"its weights are wall-clock time until merge-scale joins it to perf's",
			input_name(in));
	return true;
}
