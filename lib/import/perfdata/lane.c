#include "import/perfdata/lane.h"

#include <inttypes.h>

#include "import/perfdata/salvage.h"

/* At least @wanted bytes, unless fewer are left. */
static struct window look(struct lane *lane, size_t wanted)
{
	uint64_t left = lane->end - MIN(lane->offset, lane->end);
	struct slice bytes = input_peek(lane->in, wanted);

	return (struct window){ slice_head(bytes, left), bytes.len < wanted || bytes.len >= left };
}

static void advance(struct lane *lane, size_t count)
{
	input_consume(lane->in, count);
	lane->offset += count;
}

static bool skip(struct lane *lane, uint64_t count)
{
	while (count) {
		size_t step = MIN(look(lane, 1).bytes.len, count);

		if (!step)
			return false;
		advance(lane, step);
		count -= step;
	}
	return true;
}

void lane_init(struct lane *lane, struct input *in, uint64_t start, uint64_t end)
{
	*lane = (struct lane){ .in = in, .end = end, .payload_size = start };
}

void lane_fini(struct lane *lane)
{
	input_free(lane->in);
	inflow_fini(&lane->inflow);
}

/* Moves on to the next record that proves itself, or to the end. */
static void step_over_damage(struct lane *lane, const struct perf_events *events)
{
	uint64_t start = lane->offset;
	struct window window;
	bool is_found;

	advance(lane, 1);
	do {
		window = look(lane, 2 * SALVAGE_WINDOW);
		advance(lane, salvage_search(events, window, &is_found));
	} while (!is_found && !window.is_last);
	if (!lane->damaged_places++)
		lane->first_damage = start;
	lane->damaged_bytes += lane->offset - start;
	inflow_interrupt(&lane->inflow);
}

/* A damaged size can also make a record seem to run past the end. */
static bool hides_records(struct window rest, const struct perf_events *events)
{
	bool is_found = false;

	if (rest.bytes.len && !perf_type_is_compressed(perf_record_header(rest.bytes).type))
		salvage_search(events, (struct window){ slice_skip(rest.bytes, 1), true },
			       &is_found);
	return is_found;
}

/* The first part of a compressed record may still hold whole zstd blocks. */
static void end_within(struct lane *lane, struct slice rest)
{
	uint32_t type = perf_record_header(rest).type;
	size_t header_size =
		PERF_RECORD_HEADER_SIZE + (type == TYPE_COMPRESSED_ALIGNED ? sizeof(uint64_t) : 0);

	if (perf_type_is_compressed(type) && rest.len > header_size)
		inflow_add(&lane->inflow, slice_skip(rest, header_size));
	advance(lane, rest.len);
	lane->has_ended = true;
	lane->is_cut |= rest.len > 0;
	lane->cut_type = type;
}

/* A sample, the bulk of a file, is judged by the header after it; all else gets the full window. */
static struct window look_at_record(struct lane *lane)
{
	struct perf_event_header header = perf_record_header(look(lane, sizeof(header)).bytes);

	return look(lane, header.type == PERF_RECORD_SAMPLE ? header.size + sizeof(header)
							    : SALVAGE_WINDOW);
}

/* The next record as it lies in the file; false after anything else. */
static bool read_outer(struct lane *lane, const struct perf_events *events, struct perf_record *rec)
{
	lane->is_cut |= !skip(lane, lane->payload_size);
	lane->payload_size = 0;

	struct window window = look_at_record(lane);
	enum verdict verdict = salvage_judge(events, window, rec);

	if (verdict == VERDICT_RECORD) {
		advance(lane, perf_record_bytes(rec).len);
		if (perf_record_has_payload(rec))
			lane->payload_size = rec->payload_size;
		return true;
	}
	if (verdict == VERDICT_DAMAGE || hides_records(window, events))
		step_over_damage(lane, events);
	else
		end_within(lane, window.bytes);
	return false;
}

bool lane_next(struct lane *lane, const struct perf_events *events, struct perf_record *rec)
{
	while (!inflow_next(&lane->inflow, events, rec)) {
		if (lane->has_ended)
			return false;
		if (!read_outer(lane, events, rec))
			continue;
		if (!perf_type_is_compressed(rec->type))
			break;
		inflow_add(&lane->inflow, rec->compressed);
	}
	return true;
}

struct slice lane_payload(struct lane *lane, size_t limit)
{
	size_t size = MIN(lane->payload_size, limit);

	return slice_head(look(lane, size).bytes, size);
}

static void report_end(const struct lane *lane, struct sink *sink)
{
	const char *name = input_name(lane->in);
	struct slice unfinished = inflow_unfinished(&lane->inflow);

	if (input_damage(lane->in))
		sink_lose(sink, UNKNOWN, "samples", "%s stops at byte %" PRIu64 ": %s", name,
			  lane->offset, input_damage(lane->in));
	else if (lane->end != UINT64_MAX && lane->offset < lane->end)
		sink_lose(sink, (int64_t)(lane->end - lane->offset), "bytes",
			  "%s is cut short at byte %" PRIu64 ", before the end of its samples",
			  name, lane->offset);
	/* perf -z can end with a block still in its compressor, and that holds several samples. */
	else if (unfinished.len && !lane->is_cut)
		sink_lose(sink, UNKNOWN, "samples",
			  "perf did not write the end of the compressed data in %s", name);
	else if (lane->cut_type == PERF_RECORD_SAMPLE)
		sink_lose(sink, 1, "samples", "%s is cut short in the middle of a sample", name);
	else if (lane->is_cut)
		sink_lose(sink, UNKNOWN, "records", "%s is cut short in the middle of a record",
			  name);
}

void lane_report(const struct lane *lane, struct sink *sink)
{
	const char *name = input_name(lane->in);

	if (lane->damaged_places)
		sink_lose(sink, (int64_t)lane->damaged_bytes, "bytes",
			  "%s is damaged in %" PRIu64 " %s, from byte %" PRIu64, name,
			  lane->damaged_places, lane->damaged_places == 1 ? "place" : "places",
			  lane->first_damage);
	if (lane->inflow.has_failed)
		sink_lose(sink, (int64_t)lane->inflow.lost_bytes ?: UNKNOWN, "bytes",
			  "%s has compressed records that are damaged or build on damaged ones",
			  name);
	report_end(lane, sink);
}
