/*
 * A trace viewer shows slices of time on rows, which it groups and orders by a pid and a tid. Real
 * ids are kept where they are free. Viewers take an id to mean one thing in the whole trace, so
 * those of a second host, and of tracks that are no thread, come from above Linux's range.
 *
 * A thread's samples and waits become nested slices: neighbours that have a caller in common share
 * its slice. All else is one slice for each record.
 */
#include "export/trace.h"

#include <inttypes.h>

#include "base/diag.h"
#include "base/number.h"
#include "export/losses.h"
#include "join/gpu/correlate.h"
#include "view/escape.h"
#include "view/functions.h"
#include "view/load.h"

/* Slices of one row must nest. Past this many at once, the last lane takes them as they are. */
#define MAX_LANES 64

/* How long a sample of another event than a clock lasts, when its thread has no other. */
#define LONE_SAMPLE_NS NS_PER_MS

/* PID_MAX_LIMIT in the kernel's linux/threads.h. */
#define FIRST_INVENTED_ID (UINT32_C(1) << 22)

struct row {
	uint32_t pid, tid;
};

struct trace_rows {
	const struct timeline *timeline;
	struct output *out;
	struct map by_track, pids, owners;
	uint32_t invented;
	size_t names_written;
};

struct trace {
	const struct timeline *timeline;
	struct catalog *cat;
	struct functions *functions;
	struct trace_rows rows;
	struct output *out;
	VEC(name_id) quoted; /* each function's name as JSON */
	uint64_t arrows;
};

/* The items of one track. */
struct track_items {
	const struct track_item *first, *end;
};

static void trace_fini(struct trace *trace)
{
	functions_free(trace->functions);
	map_fini(&trace->rows.by_track);
	map_fini(&trace->rows.pids);
	map_fini(&trace->rows.owners);
	vec_fini(&trace->quoted);
}

/* A process shares its id with its main thread, so an id belongs to a process. */
static uint32_t claim_id(struct trace_rows *rows, int64_t wanted, uint32_t process)
{
	if (wanted > 0 && wanted < FIRST_INVENTED_ID) {
		uint64_t *owner = map_put(&rows->owners, (uint64_t)wanted);

		if (!*owner)
			*owner = process + 1;
		if (*owner == process + 1)
			return (uint32_t)wanted;
	}
	return FIRST_INVENTED_ID + rows->invented++;
}

static void write_name(struct trace_rows *rows, const char *what, struct row row,
		       const struct buf *name)
{
	if (rows->names_written++)
		output_add_byte(rows->out, ',');
	output_printf(rows->out,
		      "\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32, what,
		      row.pid, row.tid);
	json_text(rows->out, ",\"args\":{\"name\":", buf_slice(name));
	output_add(rows->out, SLICE("}}"));
}

static void add_id(struct buf *to, const char *before, int64_t id)
{
	if (id != UNKNOWN)
		buf_printf(to, "%s%" PRId64, before, id);
}

/* The name of the thread @tid in the process of @track, or else of @track's own. */
static const char *comm_of(const struct timeline *timeline, const struct track *track, int64_t tid,
			   const char *otherwise)
{
	const struct track *thread = timeline_find(
		timeline, (struct track_key){ tid, 0, track->key.process, TRACK_THREAD });
	name_id comm = thread && thread->comm ? thread->comm : track->comm;

	return comm ? catalog_name(timeline->sink.cat, comm).ptr : otherwise;
}

static uint32_t pid_of(struct trace_rows *rows, const struct track *track)
{
	const struct timeline *timeline = rows->timeline;
	uint64_t *known = map_put(&rows->pids, track->key.process);

	if (*known)
		return (uint32_t)*known;

	const struct place *place = profile_place(timeline->profile, track->origin);
	int64_t real = hosts_process_pid(&timeline->hosts, track->key.process);
	uint32_t pid = claim_id(rows, real, track->key.process);
	bool is_process = track->key.kind != TRACK_SENSORS;
	SCOPED(buf) name = { 0 };

	buf_add(&name,
		slice_of(is_process ? comm_of(timeline, track, real, "process") : "Sensors"));
	if (is_process && pid != real)
		add_id(&name, " ", real);
	if (is_process && place->rank)
		buf_printf(&name, ", rank %s", catalog_name(timeline->sink.cat, place->rank).ptr);
	if (place->host)
		buf_printf(&name, " on %s", catalog_name(timeline->sink.cat, place->host).ptr);
	write_name(rows, "process_name", (struct row){ pid, pid }, &name);
	*known = pid;
	return pid;
}

static void describe_track(struct buf *to, const struct timeline *timeline,
			   const struct track *track)
{
	switch (track->key.kind) {
	case TRACK_THREAD:
		buf_add(to, slice_of(comm_of(timeline, track, track->key.number, "thread")));
		break;
	case TRACK_RANGES:
		buf_printf(to, "NVTX of %s", comm_of(timeline, track, track->key.number, "thread"));
		add_id(to, " ", track->key.number);
		break;
	case TRACK_EVENT:
		buf_printf(to, "%s of %s",
			   catalog_event_name(timeline->sink.cat, (event_id)track->key.stream).ptr,
			   comm_of(timeline, track, track->key.number, "thread"));
		add_id(to, " ", track->key.number);
		break;
	case TRACK_STREAM:
		buf_add(to, SLICE("GPU"));
		add_id(to, " ", track->key.number);
		add_id(to, " stream ", track->key.stream);
		break;
	case TRACK_SENSORS:
		buf_add(to, SLICE("Sensors"));
		break;
	}
}

/*
 * The row of the track @number. What overlaps on a track goes on further lanes, counted from 0. A
 * new row's names are written as events, so the first event of a trace is always one of these.
 */
static struct row trace_rows_get(struct trace_rows *rows, uint32_t number, uint32_t lane)
{
	const uint64_t *known = map_get(&rows->by_track, map_key(number, lane));

	if (likely(known))
		return (struct row){ (uint32_t)(*known >> 32), (uint32_t)*known };

	const struct track *track = &rows->timeline->tracks.items[number];
	bool is_thread = track->key.kind == TRACK_THREAD;
	struct row row = { .pid = pid_of(rows, track) };
	SCOPED(buf) name = { 0 };

	row.tid = claim_id(rows, is_thread ? track->key.number : UNKNOWN, track->key.process);
	describe_track(&name, rows->timeline, track);
	if (is_thread && row.tid != track->key.number)
		add_id(&name, " ", track->key.number);
	if (lane)
		buf_printf(&name, ", lane %" PRIu32, lane + 1);
	write_name(rows, "thread_name", row, &name);
	*map_put(&rows->by_track, map_key(number, lane)) = map_key(row.pid, row.tid);
	return row;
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

static uint64_t gap_after(const struct track_item *item)
{
	return (uint64_t)item[1].start_ns - (uint64_t)item->start_ns;
}

static int compare_gaps(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The usual time between a thread's samples, up to a second. */
static int64_t median_gap_ns(struct track_items track)
{
	size_t count = (size_t)(track.end - track.first) - 1;
	AUTO_FREE uint64_t *gaps = xcalloc(count, sizeof(*gaps));

	if (!count)
		return LONE_SAMPLE_NS;
	for (size_t i = 0; i < count; i++)
		gaps[i] = gap_after(&track.first[i]);
	qsort(gaps, count, sizeof(*gaps), compare_gaps);
	return (int64_t)MIN(gaps[(count - 1) / 2], NS_PER_SECOND);
}

struct call {
	function_id function;
	bool ran; /* it has a CPU sample, and not only waits */
	int64_t start_ns, end_ns;
};

/* Callers come before their callees, which is how viewers tell them apart if they last as long. */
struct calls {
	VEC(struct call) list;
	VEC(size_t) open; /* places in the list, root first */
};

/* Keeps the open calls that the stack of @item has too, and opens its others. */
static void extend_calls(struct trace *trace, struct calls *calls, const struct track_item *item,
			 int64_t start_ns, int64_t end_ns)
{
	struct stack stack = frames_of(trace->cat, item->sample.stack);

	for (size_t depth = 0; depth < stack.depth; depth++) {
		function_id function = function_of(trace, stack.frames[depth]);

		if (depth >= calls->open.len ||
		    calls->list.items[calls->open.items[depth]].function != function) {
			calls->open.len = depth;
			vec_push(&calls->open, calls->list.len);
			vec_push(&calls->list, (struct call){ function, false, start_ns, 0 });
		}

		struct call *call = &calls->list.items[calls->open.items[depth]];

		call->end_ns = end_ns;
		call->ran |= !item->sample.is_wait;
	}
	calls->open.len = stack.depth;
}

static void flush_calls(struct trace *trace, struct calls *calls, struct row row)
{
	vec_for_each(&calls->list, call) {
		start_slice(trace, call->ran ? "cpu" : "wait", row, call->start_ns, call->end_ns);
		write_function(trace, ",\"name\":", call->function);
		output_add_byte(trace->out, '}');
	}
	calls->list.len = calls->open.len = 0;
}

/*
 * A sample lasts until whatever is next, unless that is so late that the thread must have slept. A
 * wait was measured, so it lasts as long as it did, and what overlaps it starts when it ends.
 */
static void write_thread(struct trace *trace, struct track_items track)
{
	struct row row = trace_rows_get(&trace->rows, track.first->track, 0);
	int64_t usual_ns = median_gap_ns(track), reached_ns = INT64_MIN;
	struct calls calls = { 0 };

	for (const struct track_item *item = track.first; item < track.end; item++) {
		bool is_wait = item->sample.is_wait;
		int64_t length_ns = item->end_ns - item->start_ns ?: is_wait ? 0 : usual_ns;
		int64_t slack_ns = is_wait ? 0 : length_ns / 2;
		bool goes_on =
			item + 1 < track.end && gap_after(item) <= (uint64_t)(length_ns + slack_ns);
		int64_t start_ns = MAX(item->start_ns, reached_ns);
		int64_t end_ns =
			goes_on && !is_wait ? item[1].start_ns : item->start_ns + length_ns;

		if (end_ns >= start_ns) {
			extend_calls(trace, &calls, item, start_ns, end_ns);
			reached_ns = end_ns;
		}
		if (!goes_on)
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

static uint32_t choose_lane(struct lanes *lanes, const struct track_item *item, bool may_nest)
{
	for (uint32_t lane = 0; lane < MAX_LANES - 1; lane++) {
		__auto_type ends = &lanes->ends[lane];

		while (ends->len && ends->items[ends->len - 1] <= item->start_ns)
			ends->len--;
		if (!ends->len || (may_nest && ends->items[ends->len - 1] >= item->end_ns)) {
			vec_push(ends, item->end_ns);
			return lane;
		}
	}
	return MAX_LANES - 1;
}

static void write_ranges(struct trace *trace, struct track_items track)
{
	SCOPED(lanes) lanes = { 0 };

	for (const struct track_item *item = track.first; item < track.end; item++) {
		struct row row =
			trace_rows_get(&trace->rows, item->track, choose_lane(&lanes, item, true));

		start_slice(trace, "nvtx", row, item->start_ns, item->end_ns);
		json_text(trace->out, ",\"name\":", catalog_name(trace->cat, item->range));
		output_add_byte(trace->out, '}');
	}
}

/* The innermost Python frame that led to a stack's leaf, or else the innermost of any kind. */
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
static void write_arrow(struct trace *trace, const struct track_item *item, struct row to,
			struct intern *launches)
{
	struct row from = trace_rows_get(&trace->rows, item->sample.launcher, 0);
	int64_t launch[] = { item->sample.launcher, item->sample.launch_ns };
	uint32_t known = intern_count(launches);

	if (intern_add(launches, KEY_OF(launch)) == known) {
		start_slice(trace, "launch", from, item->sample.launch_ns,
			    item->sample.launch_ns + 1);
		output_add(trace->out, SLICE(",\"name\":\"launch\"}"));
	}
	start_event(trace, "\"ph\":\"s\",\"cat\":\"launch\",\"name\":\"launch\"", from,
		    item->sample.launch_ns);
	write_number(trace->out, ",\"id\":", ++trace->arrows);
	output_add_byte(trace->out, '}');
	start_event(trace, "\"ph\":\"f\",\"bp\":\"e\",\"cat\":\"launch\",\"name\":\"launch\"", to,
		    item->start_ns);
	write_number(trace->out, ",\"id\":", trace->arrows);
	output_add_byte(trace->out, '}');
}

/* The nodes of a graph can overlap even on one stream. */
static void write_stream(struct trace *trace, struct track_items track, struct intern *launches)
{
	SCOPED(lanes) lanes = { 0 };

	for (const struct track_item *item = track.first; item < track.end; item++) {
		struct row row =
			trace_rows_get(&trace->rows, item->track, choose_lane(&lanes, item, false));
		struct stack stack = frames_of(trace->cat, item->sample.stack);

		start_slice(trace, item->sample.bytes < 0 ? "kernel" : "memory", row,
			    item->start_ns, item->end_ns);
		write_function(trace,
			       ",\"name\":", function_of(trace, stack.frames[stack.depth - 1]));
		write_caller(trace, stack);
		if (item->sample.bytes >= 0)
			write_number(trace->out, ",\"bytes\":", (uint64_t)item->sample.bytes);
		output_add(trace->out, SLICE("}}"));
		if (item->sample.launch_ns != UNKNOWN)
			write_arrow(trace, item, row, launches);
	}
}

/* Each is named for its leaf. One that is no stretch of time, such as an allocation, is a mark. */
static void write_samples(struct trace *trace, struct track_items track)
{
	SCOPED(lanes) lanes = { 0 };

	for (const struct track_item *item = track.first; item < track.end; item++) {
		struct row row =
			trace_rows_get(&trace->rows, item->track, choose_lane(&lanes, item, false));
		struct stack stack = frames_of(trace->cat, item->sample.stack);

		start_slice(trace, catalog_event_name(trace->cat, item->sample.event).ptr, row,
			    item->start_ns, item->end_ns);
		write_function(trace,
			       ",\"name\":", function_of(trace, stack.frames[stack.depth - 1]));
		write_caller(trace, stack);
		json_text(trace->out, ",", catalog_event_unit(trace->cat, item->sample.event));
		write_number(trace->out, ":", item->sample.weight);
		output_add(trace->out, SLICE("}}"));
	}
}

static void write_counters(struct trace *trace, struct track_items track)
{
	struct row row = trace_rows_get(&trace->rows, track.first->track, 0);
	SCOPED(buf) name = { 0 };

	for (const struct track_item *item = track.first; item < track.end; item++) {
		name.len = 0;
		buf_printf(&name, "%s %s", catalog_name(trace->cat, item->counter.source).ptr,
			   catalog_name(trace->cat, item->counter.quantity).ptr);
		start_event(trace, "\"ph\":\"C\"", row, item->start_ns);
		json_text(trace->out, ",\"name\":", buf_slice(&name));
		json_text(trace->out, ",\"args\":{", catalog_name(trace->cat, item->counter.unit));
		output_printf(trace->out, ":%.15g}}", item->counter.value);
	}
}

static void write_tracks(struct trace *trace)
{
	const struct timeline *timeline = trace->timeline;
	SCOPED(intern) launches = { 0 };

	for (size_t from = 0, to = 0; from < timeline->items.len; from = to) {
		const struct track_item *items = timeline->items.items;

		while (to < timeline->items.len && items[to].track == items[from].track)
			to++;

		struct track_items track = { items + from, items + to };

		switch (timeline->tracks.items[track.first->track].key.kind) {
		case TRACK_THREAD:
			write_thread(trace, track);
			break;
		case TRACK_RANGES:
			write_ranges(trace, track);
			break;
		case TRACK_STREAM:
			write_stream(trace, track, &launches);
			break;
		case TRACK_EVENT:
			write_samples(trace, track);
			break;
		case TRACK_SENSORS:
			write_counters(trace, track);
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

	timeline->with_shares = events->len;
	if (!profile_read(correlate_sink(correlate), files, err) ||
	    !correlate_finish(correlate, err))
		return false;
	profile_settle(timeline->profile, events);
	timeline_settle(timeline);
	if (!timeline->items.len)
		diag_print("nothing to show: %s", timeline->profile->events.len
							  ? "a trace needs samples with "
							    "times, and folded stacks have none"
							  : profile_why_empty(timeline->profile));
	return true;
}
