/*
 * Reading, decompressing, checking and ordering the records is up to half of the work, and needs no
 * symbols. So it runs a few batches ahead, on a thread of its own.
 */
#include "import/perfdata/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/ahead.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/number.h"
#include "import/perfdata/data_file.h"
#include "import/perfdata/order.h"
#include "stream/sniff.h"

#define RECORDS_PER_TURN 16
#define RING_BATCHES 8
#define BATCH_BYTES ((size_t)256 << 10)
#define PREFETCHED_RECORDS 2
#define PREFETCHED_BYTES 1024
#define CACHE_LINE 64
#define MAX_TRACING_DATA ((size_t)16 << 20) /* the formats come first, and take far less */

struct timed_part {
	struct data_file data;
	uint64_t time_ns; /* of its last record; UINT64_MAX once it has no more */
};

struct record_batch {
	VEC(struct ordered_record) records;
	size_t bytes;
	uint64_t position; /* in the file, after them */
};

struct perf_file {
	char *name;
	struct perf_header header;
	struct perf_layout layout;
	uint64_t size;
	const char *copy_damage;

	VEC(struct timed_part) parts;
	struct timed_part *current;
	unsigned turn_left; /* records until another part may be chosen */
	struct order order;

	uint64_t unknown_records;
	bool has_hardware_trace;

	struct ahead *ahead;
	struct record_batch ring[RING_BATCHES];
	const struct record_batch *batch; /* that is being given out, or NULL */
	size_t next;			  /* in that */
};

static void empty_batch(struct perf_file *file, struct record_batch *batch)
{
	vec_for_each(&batch->records, record)
		order_let_go(&file->order, *record);
	batch->records.len = batch->bytes = 0;
}

void perf_file_free(struct perf_file *file)
{
	if (!file)
		return;
	ahead_free(file->ahead);
	for (size_t i = 0; i < RING_BATCHES; i++) {
		empty_batch(file, &file->ring[i]);
		vec_fini(&file->ring[i].records);
	}
	vec_for_each(&file->parts, timed)
		data_file_fini(&timed->data);
	vec_fini(&file->parts);
	order_fini(&file->order);
	perf_header_fini(&file->header);
	free(file->name);
	free(file);
}

/* Takes over @in. */
static void add_part(struct perf_file *file, struct input *in, uint64_t start, uint64_t end)
{
	struct stat info;

	if (input_seekable_fd(in) >= 0 && !fstat(input_seekable_fd(in), &info))
		file->size += (uint64_t)info.st_size;
	data_file_init(&vec_at(&file->parts, file->parts.len)->data, in, start, end);
}

/* The names and build ids come last in a file, so one that cannot seek is copied first. */
static struct input *copy_to_seekable(struct input *in, struct error *err)
{
	AUTO_FREE char *dir = file_make_scratch(err);

	if (!dir)
		return NULL;

	AUTO_FREE char *path = xasprintf("%s/perf.data", dir);
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	bool is_written = fd >= 0;

	file_remove_tree(dir);
	for (struct slice bytes; is_written && (bytes = input_peek(in, 1)).len;) {
		is_written = file_write_all(fd, bytes);
		input_consume(in, bytes.len);
	}
	if (is_written && !lseek(fd, 0, SEEK_SET))
		return input_from_fd(fd, input_name(in));
	error_errno(err, "cannot copy %s to %s (set TMPDIR to a place with room)", input_name(in),
		    path);
	auto_close(&fd);
	return NULL;
}

static bool open_file_format(struct perf_file *file, struct input *given, struct error *err)
{
	AUTO(input) *in = given;
	struct stat info;

	if (input_seekable_fd(in) < 0) {
		struct input *copy = copy_to_seekable(in, err);

		if (!copy)
			return false;
		file->copy_damage = input_damage(in);
		input_free(in);
		in = copy;
	}
	if (fstat(input_seekable_fd(in), &info))
		return error_errno(err, "%s", file->name);
	file->layout =
		perf_header_read(&file->header, input_seekable_fd(in), (uint64_t)info.st_size);
	if (file->layout.state != LAYOUT_NO_EVENTS)
		add_part(file, TAKE(in), file->layout.data_start, file->layout.data_end);
	return true;
}

static bool check_magic(struct input *in, struct error *err)
{
	struct slice magic = slice_head(input_peek(in, PERF_MAGIC.len), PERF_MAGIC.len);

	if (!magic.len && input_damage(in))
		return error_set(err, "%s: %s", input_name(in), input_damage(in));
	if (slice_starts_with(PERF_MAGIC, magic))
		return true;
	if (slice_equal(magic, PERF_MAGIC_SWAPPED))
		return error_set(err,
				 "%s was recorded on a big-endian machine, which is not supported; "
				 "use `perfpipe parse --data`",
				 input_name(in));
	if (slice_equal(magic, PERF_MAGIC_VERSION_1))
		return error_set(err, "%s is in perf's first format; use `perfpipe parse --data`",
				 input_name(in));
	return sniff_refuse(in, sniff_input(in), err);
}

struct perf_file *perf_file_from_input(struct input *given, struct error *err)
{
	AUTO(input) *in = given;
	AUTO(perf_file) *file = xcalloc(1, sizeof(*file));

	file->name = xstrdup(input_name(in));
	if (!check_magic(in, err))
		return NULL;

	struct slice start = input_peek(in, PERF_PIPE_HEADER_SIZE);

	if (start.len < PERF_PIPE_HEADER_SIZE)
		file->layout.state = start.len ? LAYOUT_NO_EVENTS : LAYOUT_EMPTY;
	else if (word_at(start, 1) == PERF_PIPE_HEADER_SIZE)
		add_part(file, TAKE(in), PERF_PIPE_HEADER_SIZE, UINT64_MAX);
	else if (!open_file_format(file, TAKE(in), err))
		return NULL;
	return TAKE(file);
}

bool perf_file_is_directory(const char *path)
{
	AUTO_FREE char *header_path = xasprintf("%s/data", path);
	struct stat info;

	return !stat(header_path, &info) && S_ISREG(info.st_mode);
}

/* There is a file for each CPU, which may be more than the usual limit on open files. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Messages will call it @name and then @suffix. */
static struct input *open_as(const char *path, const char *name, const char *suffix,
			     struct error *err)
{
	AUTO_FREE char *shown = xasprintf("%s%s", name, suffix);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		return input_from_fd(fd, shown);
	error_errno(err, "%s", shown);
	return NULL;
}

/* Beside "data", which has the header, are "data.0", "data.1" and so on. */
static bool add_directory_parts(struct perf_file *file, const char *dir, const char *name,
				struct error *err)
{
	SCOPED(listing) entries = { 0 };

	allow_many_files();
	if (!listing_init(&entries, dir, err))
		return false;
	vec_for_each(&entries, entry) {
		struct slice rest = slice_of(*entry);
		uint64_t number;

		if (!slice_strip_prefix(&rest, SLICE("data.")) || !number_parse(rest, &number))
			continue;

		AUTO_FREE char *path = xasprintf("%s/%s", dir, *entry);
		struct input *in = open_as(path, name, path + strlen(dir), err);

		if (!in)
			return false;
		add_part(file, in, 0, UINT64_MAX);
	}
	return true;
}

struct perf_file *perf_file_open(const char *path, const char *name, struct error *err)
{
	bool is_directory = perf_file_is_directory(path);
	const char *suffix = is_directory ? "/data" : "";
	AUTO_FREE char *header_path = xasprintf("%s%s", path, suffix);
	struct input *in = open_as(header_path, name, suffix, err);
	AUTO(perf_file) *file = in ? perf_file_from_input(in, err) : NULL;

	if (file && is_directory && file->parts.len && !add_directory_parts(file, path, name, err))
		return NULL;
	return TAKE(file);
}

const char *perf_file_name(const struct perf_file *file)
{
	return file->name;
}

const struct perf_header *perf_file_header(const struct perf_file *file)
{
	return &file->header;
}

uint64_t perf_file_position(const struct perf_file *file)
{
	return file->batch ? file->batch->position : 0;
}

uint64_t perf_file_size(const struct perf_file *file)
{
	return file->size;
}

/* Each part of a directory is in order by itself, so the one furthest behind is read next. */
static bool choose_part(struct perf_file *file)
{
	struct timed_part *behind = NULL;

	vec_for_each(&file->parts, timed)
		if (timed->time_ns < (behind ? behind->time_ns : UINT64_MAX))
			behind = timed;
	if (!behind || file->parts.len > 1)
		order_release(&file->order, behind ? behind->time_ns : UINT64_MAX);
	file->current = behind;
	file->turn_left = behind ? RECORDS_PER_TURN : 0;
	return behind;
}

static void take_own_record(struct perf_file *file, const struct perf_record *rec)
{
	if (rec->type == TYPE_FINISHED_ROUND && file->parts.len == 1)
		order_end_round(&file->order);
	/* Every perf that writes these types marks its rounds. */
	file->order.has_rounds |= rec->type > TYPE_FINISHED_ROUND;
	file->has_hardware_trace |= rec->type == TYPE_AUXTRACE;
	if (rec->type == TYPE_FINISHED_ROUND)
		return;
	ahead_catch_up(file->ahead);
	perf_header_update(&file->header, rec);
	if (rec->type == TYPE_TRACING_DATA)
		perf_header_add_tracing_data(
			&file->header, data_file_payload(&file->current->data, MAX_TRACING_DATA));
}

static void add_to_batch(struct record_batch *batch, struct ordered_record record)
{
	vec_push(&batch->records, record);
	batch->bytes += record.bytes.len;
}

/* Returns the size of the record, which joins @batch at once if it has no time. */
static size_t read_one(struct perf_file *file, struct record_batch *batch)
{
	struct timed_part *timed = file->current;
	struct perf_record rec;

	file->turn_left--;
	if (!data_file_next(&timed->data, &file->header.events, &rec)) {
		timed->time_ns = UINT64_MAX;
		file->turn_left = 0;
		return 0;
	}

	struct slice bytes = perf_record_bytes(&rec);

	if (!perf_type_is_known(rec.type)) {
		file->unknown_records++;
	} else if (rec.type >= TYPE_FIRST_OF_PERF) {
		take_own_record(file, &rec);
	} else if (!rec.time_ns || rec.time_ns > INT64_MAX) {
		add_to_batch(batch, order_pass(&file->order, bytes));
	} else {
		timed->time_ns = rec.time_ns;
		order_add(&file->order, rec.time_ns, bytes);
	}
	return bytes.len;
}

/*
 * A round may be far larger than the ring. So as much is read as is given out, or else each side
 * would wait for the other's whole round. But nothing is held back for a pipe, which may be silent
 * for long.
 */
static size_t fill_batch(void *context, size_t place)
{
	struct perf_file *file = context;
	struct record_batch *batch = &file->ring[place];
	bool is_pipe = !file->size;
	size_t bytes_read = 0;

	empty_batch(file, batch);
	while (batch->bytes < BATCH_BYTES) {
		bool has_more = file->turn_left || choose_part(file);
		bool is_behind = has_more && !is_pipe && bytes_read < batch->bytes;
		struct ordered_record record;

		if (!is_behind && order_take(&file->order, &record))
			add_to_batch(batch, record);
		else if (has_more && !(is_pipe && batch->bytes))
			bytes_read += read_one(file, batch);
		else
			break;
	}
	batch->position = 0;
	vec_for_each(&file->parts, timed)
		batch->position += timed->data.offset;
	return batch->bytes;
}

static bool next_batch(struct perf_file *file)
{
	size_t place;

	if (!file->ahead)
		file->ahead = ahead_new(RING_BATCHES, SIZE_MAX, fill_batch, file);
	file->batch = ahead_next(file->ahead, &place) ? &file->ring[place] : NULL;
	file->next = 0;
	return file->batch;
}

/* Another processor has written it. */
static void prefetch_start(struct slice record)
{
	for (size_t at = 0; at < MIN(record.len, PREFETCHED_BYTES); at += CACHE_LINE)
		__builtin_prefetch(record.ptr + at);
}

bool perf_file_next(struct perf_file *file, struct perf_record *rec)
{
	while ((file->batch && file->next < file->batch->records.len) || next_batch(file)) {
		const struct ordered_record *record = &file->batch->records.items[file->next++];

		if (file->next + PREFETCHED_RECORDS < file->batch->records.len)
			prefetch_start(record[PREFETCHED_RECORDS].bytes);
		/* It can fail now only if a pipe has changed its events in between. */
		if (perf_record_decode(&file->header.events, record->bytes, rec) != FIT_NONE)
			return true;
	}
	return false;
}

static void report_layout(const struct perf_file *file, struct sink *sink)
{
	switch (file->layout.state) {
	case LAYOUT_WHOLE:
		break;
	case LAYOUT_EMPTY:
		sink_lose(sink, UNKNOWN, "samples", "%s is empty: perf wrote nothing", file->name);
		break;
	case LAYOUT_NO_EVENTS:
		sink_lose(sink, UNKNOWN, "samples",
			  "%s is cut short or damaged in its header, which describes the samples",
			  file->name);
		break;
	case LAYOUT_UNFINISHED:
		sink_lose(sink, UNKNOWN, "samples",
			  "%s is unfinished, as perf was killed or still runs; "
			  "all that it had written was read",
			  file->name);
		break;
	case LAYOUT_NO_FEATURES:
		sink_lose(sink, UNKNOWN, "build ids and event names",
			  "the end of %s, which holds them, is cut off or damaged", file->name);
		break;
	}
}

void perf_file_report(const struct perf_file *file, struct sink *sink)
{
	if (file->copy_damage)
		sink_lose(sink, UNKNOWN, "bytes", "%s: %s", file->name, file->copy_damage);
	vec_for_each(&file->parts, timed)
		data_file_report(&timed->data, sink);
	report_layout(file, sink);
	if (file->order.overtaken)
		sink_lose(sink, UNKNOWN, "frames",
			  "%s has %" PRIu64
			  " records that are too far out of order to be sorted, so samples may "
			  "have missed their mappings; record with a smaller -m",
			  file->name, file->order.overtaken);
	if (file->unknown_records)
		sink_note(sink, "%s: skipped records of unknown types: %" PRIu64, file->name,
			  file->unknown_records);
	if (file->has_hardware_trace)
		sink_note(sink,
			  "%s has a hardware trace, which only perf decodes; its samples were read",
			  file->name);
}
