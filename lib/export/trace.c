#include "export/trace.h"

#include <inttypes.h>

#include "base/diag.h"
#include "base/number.h"
#include "export/losses.h"
#include "export/trace_rows.h"
#include "join/gpu/correlate.h"
#include "view/escape.h"
#include "view/functions.h"

/* Slices of one row must nest. Past this many at once, the last lane takes them as they are. */
#define MAX_LANES 64

/* How long a sample of another event than a clock lasts, when its thread has no other. */
#define LONE_SAMPLE_NS NS_PER_MS

struct trace {
	const struct timeline *timeline;
	struct catalog *cat;
	struct functions *functions;
	struct trace_rows rows;
	struct output *out;
	VEC(name_id) quoted; /* each function's name as JSON */
	uint64_t arrows;
};

/* The spans of one track. */
struct run {
	const struct span *first, *end;
};

static void trace_fini(struct trace *trace)
{
	functions_free(trace->functions);
	trace_rows_fini(&trace->rows);
	vec_fini(&trace->quoted);
}

static void write_number(struct output *out, const char *before, uint64_t value)
{
	output_add(out, slice_of(before));
	output_add_number(out, value);
}

static void write_microseconds(struct output *out, const char *before, uint64_t ns)
{
	char decimals[] = { '.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
			    (char)('0' + ns % 10) };

	write_number(out, before, ns / 1000);
	output_add(out, (struct slice){ decimals, sizeof(decimals) });
}

/* @fields are the event's first. The caller adds its last, and the closing brace. */
static void start_event(struct trace *trace, const char *fields, struct row row, int64_t time_ns)
{
	output_add(trace->out, SLICE(",\n{"));
	output_add(trace->out, slice_of(fields));
	write_number(trace->out, ",\"pid\":", row.pid);
	write_number(trace->out, ",\"tid\":", row.tid);
	write_microseconds(trace->out,
			   ",\"ts\":", (uint64_t)time_ns - (uint64_t)trace->timeline->zero_ns);
}

static void start_slice(struct trace *trace, const char *category, struct row row, int64_t start_ns,
			int64_t end_ns)
{
	start_event(trace, "\"ph\":\"X\"", row, start_ns);
	write_microseconds(trace->out, ",\"dur\":", (uint64_t)end_ns - (uint64_t)start_ns);
	json_text(trace->out, ",\"cat\":", slice_of(category));
}

static function_id function_of(struct trace *trace, frame_id frame)
{
	return functions_site(trace->functions, functions_frame_site(trace->functions, frame))
		->function;
}

static void write_function(struct trace *trace, const char *before, function_id function)
{
	name_id *quoted = vec_at(&trace->quoted, function);

	if (unlikely(!*quoted)) {
		SCOPED(buf) text = { 0 };

		escape_json(&text, functions_name(trace->functions, function));
		*quoted = catalog_add_name(trace->cat, buf_slice(&text));
	}
	output_add(trace->out, slice_of(before));
	output_add(trace->out, catalog_name(trace->cat, *quoted));
}

static uint64_t gap_after(const struct span *span)
{
	return (uint64_t)span[1].start_ns - (uint64_t)span->start_ns;
}

static int compare_gaps(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The usual time between a thread's samples, up to a second. */
static int64_t median_gap_ns(struct run run)
{
	size_t count = (size_t)(run.end - run.first) - 1;
	AUTO_FREE uint64_t *gaps = xcalloc(count, sizeof(*gaps));

	if (!count)
		return LONE_SAMPLE_NS;
	for (size_t i = 0; i < count; i++)
		gaps[i] = gap_after(&run.first[i]);
	qsort(gaps, count, sizeof(*gaps), compare_gaps);
	return (int64_t)MIN(gaps[(count - 1) / 2], NS_PER_SECOND);
}

struct call {
	function_id function;
	int64_t start_ns, end_ns;
};

/* Callers come before their callees, which is how viewers tell them apart if they last as long. */
struct calls {
	VEC(struct call) list;
	VEC(size_t) open; /* places in the list, root first */
};

/* Keeps the open calls that @stack has too, and opens its others. */
static void extend_calls(struct trace *trace, struct calls *calls, struct stack stack,
			 int64_t start_ns, int64_t end_ns)
{
	for (size_t depth = 0; depth < stack.depth; depth++) {
		function_id function = function_of(trace, stack.frames[depth]);

		if (depth >= calls->open.len ||
		    calls->list.items[calls->open.items[depth]].function != function) {
			calls->open.len = depth;
			vec_push(&calls->open, calls->list.len);
			vec_push(&calls->list, (struct call){ function, start_ns, 0 });
		}
		calls->list.items[calls->open.items[depth]].end_ns = end_ns;
	}
	calls->open.len = stack.depth;
}

static void flush_calls(struct trace *trace, struct calls *calls, struct row row)
{
	vec_for_each(&calls->list, call) {
		start_slice(trace, "cpu", row, call->start_ns, call->end_ns);
		write_function(trace, ",\"name\":", call->function);
		output_add_byte(trace->out, '}');
	}
	calls->list.len = calls->open.len = 0;
}

/* A sample lasts until the next, unless that is so late that the thread must have slept. */
static void write_thread(struct trace *trace, struct run run)
{
	struct row row = trace_rows_get(&trace->rows, run.first->track, 0);
	int64_t usual_ns = median_gap_ns(run);
	struct calls calls = { 0 };

	for (const struct span *span = run.first; span < run.end; span++) {
		int64_t length_ns = span->end_ns - span->start_ns ?: usual_ns;
		bool ran_on = span + 1 < run.end &&
			      gap_after(span) <= (uint64_t)(length_ns + length_ns / 2);

		extend_calls(trace, &calls, frames_of(trace->cat, span->sample.stack),
			     span->start_ns,
			     ran_on ? span[1].start_ns : span->start_ns + length_ns);
		if (!ran_on)
			flush_calls(trace, &calls, row);
	}
	vec_fini(&calls.list);
	vec_fini(&calls.open);
}

/* For each lane, the ends of the slices that are open there, the innermost last. */
struct lanes {
	VEC(int64_t) ends[MAX_LANES];
};

static void lanes_fini(struct lanes *lanes)
{
	for (size_t i = 0; i < MAX_LANES; i++)
		vec_fini(&lanes->ends[i]);
}

static uint32_t choose_lane(struct lanes *lanes, const struct span *span, bool may_nest)
{
	for (uint32_t lane = 0; lane < MAX_LANES - 1; lane++) {
		__auto_type ends = &lanes->ends[lane];

		while (ends->len && ends->items[ends->len - 1] <= span->start_ns)
			ends->len--;
		if (!ends->len || (may_nest && ends->items[ends->len - 1] >= span->end_ns)) {
			vec_push(ends, span->end_ns);
			return lane;
		}
	}
	return MAX_LANES - 1;
}

static void write_ranges(struct trace *trace, struct run run)
{
	SCOPED(lanes) lanes = { 0 };

	for (const struct span *span = run.first; span < run.end; span++) {
		struct row row =
			trace_rows_get(&trace->rows, span->track, choose_lane(&lanes, span, true));

		start_slice(trace, "nvtx", row, span->start_ns, span->end_ns);
		json_text(trace->out, ",\"name\":", catalog_name(trace->cat, span->range));
		output_add_byte(trace->out, '}');
	}
}

/* The innermost Python frame that led to some GPU work, or else the innermost of any kind. */
static void write_caller(struct trace *trace, struct stack stack)
{
	frame_id caller = stack.depth > 1 ? stack.frames[stack.depth - 2] : 0;

	for (size_t i = 0; i + 1 < stack.depth; i++)
		if (catalog_frame(trace->cat, stack.frames[i])->flags & FRAME_PYTHON)
			caller = stack.frames[i];
	write_function(trace, ",\"args\":{\"caller\":", function_of(trace, caller));
	if (catalog_frame(trace->cat, caller)->line)
		write_number(trace->out, ",\"line\":", catalog_frame(trace->cat, caller)->line);
}

/* A launch is the shortest slice there can be, so that it nests in whatever its thread shows. */
static void write_arrow(struct trace *trace, const struct span *span, struct row to,
			struct intern *launches)
{
	struct row from = trace_rows_get(&trace->rows, span->sample.launcher, 0);
	int64_t launch[] = { span->sample.launcher, span->sample.launch_ns };
	uint32_t known = intern_count(launches);

	if (intern_add(launches, KEY_OF(launch)) == known) {
		start_slice(trace, "launch", from, span->sample.launch_ns,
			    span->sample.launch_ns + 1);
		output_add(trace->out, SLICE(",\"name\":\"launch\"}"));
	}
	start_event(trace, "\"ph\":\"s\",\"cat\":\"launch\",\"name\":\"launch\"", from,
		    span->sample.launch_ns);
	write_number(trace->out, ",\"id\":", ++trace->arrows);
	output_add_byte(trace->out, '}');
	start_event(trace, "\"ph\":\"f\",\"bp\":\"e\",\"cat\":\"launch\",\"name\":\"launch\"", to,
		    span->start_ns);
	write_number(trace->out, ",\"id\":", trace->arrows);
	output_add_byte(trace->out, '}');
}

/* The nodes of a graph can overlap even on one stream. */
static void write_stream(struct trace *trace, struct run run, struct intern *launches)
{
	SCOPED(lanes) lanes = { 0 };

	for (const struct span *span = run.first; span < run.end; span++) {
		struct row row =
			trace_rows_get(&trace->rows, span->track, choose_lane(&lanes, span, false));
		struct stack stack = frames_of(trace->cat, span->sample.stack);

		start_slice(trace, span->sample.bytes < 0 ? "kernel" : "memory", row,
			    span->start_ns, span->end_ns);
		write_function(trace,
			       ",\"name\":", function_of(trace, stack.frames[stack.depth - 1]));
		write_caller(trace, stack);
		if (span->sample.bytes >= 0)
			write_number(trace->out, ",\"bytes\":", (uint64_t)span->sample.bytes);
		output_add(trace->out, SLICE("}}"));
		if (span->sample.launch_ns != UNKNOWN)
			write_arrow(trace, span, row, launches);
	}
}

static void write_readings(struct trace *trace, struct run run)
{
	struct row row = trace_rows_get(&trace->rows, run.first->track, 0);
	SCOPED(buf) name = { 0 };

	for (const struct span *span = run.first; span < run.end; span++) {
		name.len = 0;
		buf_printf(&name, "%s %s", catalog_name(trace->cat, span->reading.source).ptr,
			   catalog_name(trace->cat, span->reading.quantity).ptr);
		start_event(trace, "\"ph\":\"C\"", row, span->start_ns);
		json_text(trace->out, ",\"name\":", buf_slice(&name));
		json_text(trace->out, ",\"args\":{", catalog_name(trace->cat, span->reading.unit));
		output_printf(trace->out, ":%.15g}}", span->reading.value);
	}
}

static void write_tracks(struct trace *trace)
{
	const struct timeline *timeline = trace->timeline;
	SCOPED(intern) launches = { 0 };

	for (size_t from = 0, to = 0; from < timeline->spans.len; from = to) {
		const struct span *spans = timeline->spans.items;

		while (to < timeline->spans.len && spans[to].track == spans[from].track)
			to++;

		struct run run = { spans + from, spans + to };

		switch (timeline->tracks.items[run.first->track].key.kind) {
		case TRACK_THREAD:
			write_thread(trace, run);
			break;
		case TRACK_RANGES:
			write_ranges(trace, run);
			break;
		case TRACK_STREAM:
			write_stream(trace, run, &launches);
			break;
		case TRACK_SENSORS:
			write_readings(trace, run);
			break;
		}
	}
}

void trace_write(const struct timeline *timeline, struct output *out)
{
	struct catalog *cat = timeline->sink.cat;
	SCOPED(trace) trace = { .timeline = timeline,
				.cat = cat,
				.functions = functions_new(cat),
				.rows = { .timeline = timeline, .out = out },
				.out = out };

	output_add(out, SLICE("{\"displayTimeUnit\":\"ns\",\"traceEvents\":["));
	write_tracks(&trace);
	output_printf(
		out, "\n],\"otherData\":{\"zero_ns\":\"%" PRId64 "\",\"lost\":", timeline->zero_ns);
	json_losses(out, timeline->profile);
	output_add(out, SLICE("}}\n"));
}

bool trace_load(struct timeline *timeline, struct cli_operands files, struct cli_words *events,
		struct error *err)
{
	AUTO(correlate) *correlate = correlate_new(&timeline->sink, CORRELATE_GPU);

	if (!profile_read(correlate_sink(correlate), files, err) ||
	    !correlate_finish(correlate, err))
		return false;
	profile_settle(timeline->profile, events);
	timeline_settle(timeline);
	if (!timeline->spans.len)
		diag_print("nothing to show: %s", timeline->profile->events.len
							  ? "a trace needs CPU or GPU samples with "
							    "times, and folded stacks have none"
							  : profile_why_empty(timeline->profile));
	return true;
}
