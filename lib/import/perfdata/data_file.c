#include "import/perfdata/data_file.h"

#include <inttypes.h>

#include "base/decompress.h"
#include "import/perfdata/salvage.h"

#define STEP_SIZE ((size_t)256 << 10)

/* The start of a record whose rest has not come. */
static struct slice unpacker_unfinished(const struct unpacker *unpacker)
{
	return slice_skip(buf_slice(&unpacker->window), unpacker->start);
}

static void unpacker_fini(struct unpacker *unpacker)
{
	decompressor_free(unpacker->decompressor);
	buf_fini(&unpacker->window);
}

/* Borrows @compressed until unpacker_next() has returned false. */
static void unpacker_add(struct unpacker *unpacker, struct slice compressed)
{
	if (!unpacker->decompressor)
		unpacker->decompressor = decompressor_new(compressed);
	if (unpacker->decompressor) {
		unpacker->unread = compressed;
	} else if (compressed.len) {
		unpacker->has_failed = true;
		unpacker->lost_bytes += compressed.len;
	}
}

/* A part of the stream may have been missed. */
static void unpacker_interrupt(struct unpacker *unpacker)
{
	decompressor_free(TAKE(unpacker->decompressor));
	unpacker->lost_bytes += unpacker->unread.len;
	unpacker->unread.len = 0;
	unpacker->window.len = unpacker->start = 0;
	unpacker->needs_search = true;
}

static bool fail(struct unpacker *unpacker)
{
	unpacker->has_failed = true;
	unpacker_interrupt(unpacker);
	return false;
}

static bool fill(struct unpacker *unpacker)
{
	struct buf *window = &unpacker->window;

	if (unpacker->start) {
		window->len -= unpacker->start;
		memmove(window->ptr, window->ptr + unpacker->start, window->len);
		unpacker->start = 0;
	}

	char *to = buf_reserve(window, STEP_SIZE);
	size_t made = decompressor_run(unpacker->decompressor, &unpacker->unread, to, STEP_SIZE);

	window->len += made;
	if (!made && decompressor_damage(unpacker->decompressor, false))
		return fail(unpacker);
	return made;
}

/* The next whole record, which is borrowed until the next call. */
static bool unpacker_next(struct unpacker *unpacker, const struct perf_events *events,
			  struct perf_record *rec)
{
	if (!unpacker->decompressor)
		return false;
	do {
		struct window window = { unpacker_unfinished(unpacker), true };
		bool is_found;

		if (unpacker->needs_search) {
			unpacker->start += salvage_search(events, window, &is_found);
			unpacker->needs_search = !is_found;
			window.bytes = unpacker_unfinished(unpacker);
		}

		enum verdict verdict = salvage_judge(events, window, rec);

		/* zstd copies from earlier output, so wrong bytes would spread to later records. */
		if (verdict == VERDICT_DAMAGE)
			return fail(unpacker);
		if (verdict == VERDICT_RECORD) {
			unpacker->start += perf_record_bytes(rec).len;
			return true;
		}
	} while (fill(unpacker));
	return false;
}

/* At least @wanted bytes, unless fewer are left. */
static struct window look(struct data_file *data, size_t wanted)
{
	uint64_t left = data->end - MIN(data->offset, data->end);
	struct slice bytes = input_peek(data->in, wanted);

	return (struct window){ slice_head(bytes, left), bytes.len < wanted || bytes.len >= left };
}

static void advance(struct data_file *data, size_t count)
{
	input_consume(data->in, count);
	data->offset += count;
}

static bool skip(struct data_file *data, uint64_t count)
{
	while (count) {
		size_t step = MIN(look(data, 1).bytes.len, count);

		if (!step)
			return false;
		advance(data, step);
		count -= step;
	}
	return true;
}

void data_file_init(struct data_file *data, struct input *in, uint64_t start, uint64_t end)
{
	*data = (struct data_file){ .in = in, .end = end, .payload_size = start };
}

void data_file_fini(struct data_file *data)
{
	input_free(data->in);
	unpacker_fini(&data->unpacker);
}

/* Moves on to the next record that proves itself, or to the end. */
static void step_over_damage(struct data_file *data, const struct perf_events *events)
{
	uint64_t start = data->offset;
	struct window window;
	bool is_found;

	advance(data, 1);
	do {
		window = look(data, 2 * SALVAGE_WINDOW);
		advance(data, salvage_search(events, window, &is_found));
	} while (!is_found && !window.is_last);
	if (!data->damaged_places++)
		data->first_damage = start;
	data->damaged_bytes += data->offset - start;
	unpacker_interrupt(&data->unpacker);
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
static void end_within(struct data_file *data, struct slice rest)
{
	uint32_t type = perf_record_header(rest).type;
	size_t header_size =
		PERF_RECORD_HEADER_SIZE + (type == TYPE_COMPRESSED_ALIGNED ? sizeof(uint64_t) : 0);

	if (perf_type_is_compressed(type) && rest.len > header_size)
		unpacker_add(&data->unpacker, slice_skip(rest, header_size));
	advance(data, rest.len);
	data->has_ended = true;
	data->is_cut |= rest.len > 0;
	data->cut_type = type;
}

/* A sample, the bulk of a file, is judged by the header after it; all else gets the full window. */
static struct window look_at_record(struct data_file *data)
{
	struct perf_event_header header = perf_record_header(look(data, sizeof(header)).bytes);

	return look(data, header.type == PERF_RECORD_SAMPLE ? header.size + sizeof(header)
							    : SALVAGE_WINDOW);
}

/* The next record as it lies in the file; false after anything else. */
static bool read_outer(struct data_file *data, const struct perf_events *events,
		       struct perf_record *rec)
{
	data->is_cut |= !skip(data, data->payload_size);
	data->payload_size = 0;

	struct window window = look_at_record(data);
	enum verdict verdict = salvage_judge(events, window, rec);

	if (verdict == VERDICT_RECORD) {
		advance(data, perf_record_bytes(rec).len);
		if (perf_record_has_payload(rec))
			data->payload_size = rec->payload_size;
		return true;
	}
	if (verdict == VERDICT_DAMAGE || hides_records(window, events))
		step_over_damage(data, events);
	else
		end_within(data, window.bytes);
	return false;
}

bool data_file_next(struct data_file *data, const struct perf_events *events,
		    struct perf_record *rec)
{
	while (!unpacker_next(&data->unpacker, events, rec)) {
		if (data->has_ended)
			return false;
		if (!read_outer(data, events, rec))
			continue;
		if (!perf_type_is_compressed(rec->type))
			break;
		unpacker_add(&data->unpacker, rec->compressed);
	}
	return true;
}

struct slice data_file_payload(struct data_file *data, size_t limit)
{
	size_t size = MIN(data->payload_size, limit);

	return slice_head(look(data, size).bytes, size);
}

static void report_end(const struct data_file *data, struct sink *sink)
{
	const char *name = input_name(data->in);
	struct slice unfinished = unpacker_unfinished(&data->unpacker);

	if (input_damage(data->in))
		sink_lose(sink, UNKNOWN, "samples", "%s stops at byte %" PRIu64 ": %s", name,
			  data->offset, input_damage(data->in));
	else if (data->end != UINT64_MAX && data->offset < data->end)
		sink_lose(sink, (int64_t)(data->end - data->offset), "bytes",
			  "%s is cut short at byte %" PRIu64 ", before the end of its samples",
			  name, data->offset);
	/* perf -z can end with a block still in its compressor, and that holds several samples. */
	else if (unfinished.len && !data->is_cut)
		sink_lose(sink, UNKNOWN, "samples",
			  "perf did not write the end of the compressed data in %s", name);
	else if (data->cut_type == PERF_RECORD_SAMPLE)
		sink_lose(sink, 1, "samples", "%s is cut short in the middle of a sample", name);
	else if (data->is_cut)
		sink_lose(sink, UNKNOWN, "records", "%s is cut short in the middle of a record",
			  name);
}

void data_file_report(const struct data_file *data, struct sink *sink)
{
	const char *name = input_name(data->in);

	if (data->damaged_places)
		sink_lose(sink, (int64_t)data->damaged_bytes, "bytes",
			  "%s is damaged in %" PRIu64 " %s, from byte %" PRIu64, name,
			  data->damaged_places, data->damaged_places == 1 ? "place" : "places",
			  data->first_damage);
	if (data->unpacker.has_failed)
		sink_lose(sink, (int64_t)data->unpacker.lost_bytes ?: UNKNOWN, "bytes",
			  "%s has compressed records that are damaged or build on damaged ones",
			  name);
	report_end(data, sink);
}
