/*
 * rbspy's raw file: "rbspy02", a line of JSON with the rate, then one for each sample.
 *
 * rbspy also samples a thread that sleeps. The samples that are surely not of sleep come first, in
 * a segment that says so. The rest follow as wall-clock time, for merge-scale to check against
 * perf.
 */
#include <inttypes.h>

#include "base/number.h"
#include "base/spool.h"
#include "import/stacks/json.h"
#include "import/stacks/rbspy.h"
#include "import/stacks/thread_log.h"
#include "import/stacks/timed.h"
#include "stream/origin.h"

#define MAGIC SLICE("rbspy")

/* The depth of the values in { "trace": [ { "name": ... }, ... ], "pid": ... }. */
#define DEPTH_FRAME 3

struct raw_line {
	name_id name, relative_path, absolute_path;
	uint64_t line;
	uint64_t pthread, seconds, nanoseconds;
	double rate_hz;
	bool on_cpu, is_header;
};

struct raw_reader {
	struct json_visitor visitor;
	const struct source *source;
	struct sink *sink;
	struct draft draft;
	struct raw_line line;
	int64_t period_ns;
	event_id event;
	name_id runnable_origin, wall_origin;
	struct spool *doubtful; /* the samples that may be of sleep */
};

static void raw_reader_fini(struct raw_reader *reader)
{
	draft_fini(&reader->draft);
	spool_free(reader->doubtful);
}

static void take_frame_value(struct raw_reader *reader, struct slice key, struct slice text)
{
	struct catalog *cat = reader->draft.cat;

	if (slice_equal(key, SLICE("name")))
		reader->line.name = catalog_add_name(cat, text);
	else if (slice_equal(key, SLICE("relative_path")))
		reader->line.relative_path = catalog_add_name(cat, text);
	else if (slice_equal(key, SLICE("absolute_path")))
		reader->line.absolute_path = catalog_add_name(cat, text);
	else if (slice_equal(key, SLICE("lineno")))
		number_parse(text, &reader->line.line);
}

static void on_value(struct json_visitor *visitor, size_t depth, struct slice key,
		     struct slice text)
{
	struct raw_reader *reader = CONTAINER_OF(visitor, struct raw_reader, visitor);
	struct raw_line *line = &reader->line;

	if (depth == DEPTH_FRAME)
		take_frame_value(reader, key, text);
	else if (slice_equal(key, SLICE("pid")))
		dialect_parse_id(text, &reader->draft.sample.pid);
	else if (slice_equal(key, SLICE("thread_id")))
		number_parse(text, &line->pthread);
	else if (slice_equal(key, SLICE("secs_since_epoch")))
		number_parse(text, &line->seconds);
	else if (slice_equal(key, SLICE("nanos_since_epoch")))
		number_parse(text, &line->nanoseconds);
	else if (slice_equal(key, SLICE("on_cpu")))
		line->on_cpu = slice_equal(text, SLICE("true"));
	else if (slice_equal(key, SLICE("sample_rate")))
		line->is_header = number_parse_real(text, &line->rate_hz);
	else if (slice_equal(key, SLICE("rbspy_version")))
		line->is_header = true;
}

static void on_object(struct json_visitor *visitor, size_t depth, struct slice key)
{
	struct raw_reader *reader = CONTAINER_OF(visitor, struct raw_reader, visitor);
	struct catalog *cat = reader->draft.cat;
	struct raw_line *line = &reader->line;

	if (depth != DEPTH_FRAME - 1 || key.len)
		return;
	draft_push(&reader->draft,
		   rbspy_frame(cat, catalog_name(cat, line->name),
			       catalog_name(cat, line->absolute_path ?: line->relative_path),
			       (uint32_t)line->line));
	line->name = line->relative_path = line->absolute_path = 0;
	line->line = 0;
}

static int64_t time_of(const struct raw_line *line, const struct source *source)
{
	if (!line->seconds || line->seconds >= MAX_TIME_NS / NS_PER_SECOND ||
	    line->nanoseconds >= NS_PER_SECOND)
		return UNKNOWN;

	int64_t unix_ns = (int64_t)(line->seconds * NS_PER_SECOND + line->nanoseconds);

	return unix_ns - (source->realtime_offset_ns == UNKNOWN ? 0 : source->realtime_offset_ns);
}

static void reverse_frames(struct draft *draft)
{
	for (size_t i = 0, j = draft->frames.len - 1; i < j; i++, j--) {
		frame_id frame = draft->frames.items[i];

		draft->frames.items[i] = draft->frames.items[j];
		draft->frames.items[j] = frame;
	}
}

/* A thread sleeps only in C functions, and in the methods that are built into Ruby. */
static bool ends_in_ruby_code(const struct draft *draft)
{
	const struct frame *leaf =
		catalog_frame(draft->cat, draft->frames.items[draft->frames.len - 1]);
	struct slice file = catalog_name(draft->cat, leaf->file);

	return leaf->line && file.len && !slice_starts_with(file, SLICE("<internal:")) &&
	       !slice_ends_with(catalog_name(draft->cat, leaf->symbol), SLICE("[c function]"));
}

static void put_on(struct raw_reader *reader, name_id origin, const struct sample *sample)
{
	sink_put(reader->sink,
		 &(struct record){ .kind = RECORD_SAMPLE, .origin = origin, .sample = *sample });
}

static bool put_sample(struct raw_reader *reader)
{
	struct draft *draft = &reader->draft;
	struct sample *sample = &draft->sample;

	if (!draft->frames.len)
		draft_push(draft,
			   catalog_add_symbol(draft->cat, SLICE("[no Ruby frame]"), FRAME_MARKER));
	reverse_frames(draft);
	if (!draft_finish(draft))
		return false;
	sample->time_ns = time_of(&reader->line, reader->source);
	sample->event = reader->event;
	sample->weight = (uint64_t)reader->period_ns;
	if (sample->pid == UNKNOWN)
		sample->pid = reader->source->pid;

	const struct logged_thread *thread =
		thread_log_find(reader->source->threads, reader->line.pthread, UNKNOWN,
				sample->time_ns, sample->time_ns);
	const struct cpu_burst *burst =
		thread ? logged_thread_burst(thread, sample->time_ns) : NULL;

	if (thread) {
		sample->tid = thread->tid;
		sample->comm = thread->comm;
	}
	/* Should perf fail, these weights are all there is. So each is its share of the CPU time.
	 */
	if (burst && burst->cpu_ns && burst->cpu_ns < burst->end_ns - burst->start_ns)
		sample->weight = 1 + (uint64_t)((double)reader->period_ns * (double)burst->cpu_ns /
						(double)(burst->end_ns - burst->start_ns));
	if (reader->line.on_cpu || ends_in_ruby_code(draft) || (burst && burst->is_awake))
		put_on(reader, reader->runnable_origin, sample);
	else if (burst || !thread)
		spool_add(reader->doubtful, sample);
	return true;
}

static bool take_line(struct raw_reader *reader, struct slice text)
{
	text = slice_trim(text);
	if (!text.len || slice_starts_with(text, MAGIC))
		return true;
	draft_reset(&reader->draft);
	reader->line = (struct raw_line){ 0 };
	if (!json_walk_text(text, &reader->visitor))
		return false;
	if (!reader->line.is_header)
		return slice_search(text, SLICE("\"trace\"")) && put_sample(reader);
	if (!reader->source->period_ns)
		reader->period_ns = period_of_rate(reader->line.rate_hz) ?: reader->period_ns;
	return true;
}

bool rbspy_raw_is_next(struct input *in)
{
	struct slice start = input_peek(in, MAGIC.len + 3);
	uint64_t version;

	return slice_strip_prefix(&start, MAGIC) && start.len >= 3 &&
	       number_parse(slice_head(start, 2), &version) &&
	       !slice_trim(slice_head(slice_skip(start, 2), 1)).len;
}

bool rbspy_raw_read(struct input *in, const struct source *source, struct sink *sink,
		    struct error *err)
{
	struct catalog *cat = sink->cat;
	name_id origin = source->realtime_offset_ns == UNKNOWN
				 ? origin_set(cat, source->origin, "clock", SLICE("realtime"))
				 : source->origin;
	SCOPED(raw_reader) reader = {
		.visitor = { on_value, on_object },
		.source = source,
		.sink = sink,
		.draft.cat = cat,
		.period_ns = source->period_ns ?: DEFAULT_PERIOD_NS,
		.event = catalog_add_perf_event(cat, SLICE(EVENT_CPU_CLOCK)),
		.runnable_origin =
			origin_set(cat, origin, ORIGIN_MEASURES, SLICE(MEASURES_RUNNABLE)),
		.wall_origin = origin_set(cat, origin, ORIGIN_MEASURES, SLICE(MEASURES_WALL)),
		.doubtful = spool_new(sizeof(struct sample), NULL),
	};
	uint64_t bad_lines = 0, first_bad_line = 0;
	enum line_state state;
	struct slice line;

	input_line(in, &line);
	line = slice_trim(slice_head(line, MAGIC.len + 4));
	if (!slice_equal(line, SLICE("rbspy01")) && !slice_equal(line, SLICE("rbspy02")))
		return error_set(err,
				 "%s: only rbspy01 and rbspy02 raw files can be read, not %.*s; "
				 "convert it with `rbspy report --format collapsed`",
				 input_name(in), SLICE_ARGS(line));
	while ((state = input_line(in, &line)) != LINE_NONE)
		if ((state == LINE_TOO_LONG || !take_line(&reader, line)) && !bad_lines++)
			first_bad_line = input_line_number(in);
	spool_rewind(reader.doubtful);
	for (const struct sample *sample; (sample = spool_next(reader.doubtful));)
		put_on(&reader, reader.wall_origin, sample);
	if (bad_lines)
		sink_lose(sink, (int64_t)bad_lines, "samples",
			  "%s:%" PRIu64 ": cut or damaged JSON", input_name(in), first_bad_line);
	if (input_damage(in))
		sink_lose(sink, UNKNOWN, "samples", "%s: %s", input_name(in), input_damage(in));
	return spool_ok(reader.doubtful, err);
}
