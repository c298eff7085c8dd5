#include "join/totals/totals.h"

#include <sys/stat.h>

#include "base/compress.h"
#include "base/number.h"
#include "join/totals/gpu_time.h"
#include "recording/recording.h"
#include "stream/origin.h"
#include "stream/reader.h"
#include "stream/writer.h"

#define FIRST_GRAIN_NS (60 * NS_PER_SECOND)
#define GRAIN_GROWTH 4
#define MAX_GRAIN_NS (INT64_MAX / GRAIN_GROWTH)
#define MAX_ROWS ((size_t)2 << 20) /* about 400 MB of memory */

/* The keys have no padding, as they are hashed whole. */
struct row_key {
	int64_t interval, pid, tid, device, stream;
	uint32_t event, stack, comm, origin;
};

struct state_key {
	int64_t pid;
	uint32_t kind, names[3];
};

struct rows {
	struct intern keys;
	VEC(struct record) list;
};

struct totals {
	struct sink stored, detail, addition;
	struct sink *out; /* for totals_join() */
	char *path;
	int64_t old_cut_ns, cut_ns, grain_ns;
	struct rows rows;
	VEC(struct record) old_states, new_states;
	struct intern new_state_keys;
	struct gpu_time gpu_time;
};

static void rows_fini(struct rows *rows)
{
	intern_fini(&rows->keys);
	vec_fini(&rows->list);
}

static void totals_fini(struct totals *totals)
{
	free(totals->path);
	rows_fini(&totals->rows);
	vec_fini(&totals->old_states);
	vec_fini(&totals->new_states);
	intern_fini(&totals->new_state_keys);
	gpu_time_fini(&totals->gpu_time);
}

static bool is_state_sample(const struct catalog *cat, const struct sample *sample)
{
	return sample->time_ns == UNKNOWN ||
	       (catalog_event_kind(cat, sample->event) == EVENT_KIND_MEMORY &&
		!slice_equal(catalog_event_name(cat, sample->event), SLICE(EVENT_GPU_ALLOC)));
}

/* Whether @rec is one that cannot be added up. If so, @key tells it from others of its sort. */
static bool is_state(const struct catalog *cat, const struct record *rec, struct state_key *key)
{
	*key = (struct state_key){ .kind = rec->kind };
	if (rec->kind == RECORD_LABEL) {
		key->pid = rec->label.pid;
		key->names[0] = rec->label.key;
		key->names[1] = rec->label.pid == UNKNOWN ? rec->label.value : 0;
	} else if (rec->kind == RECORD_LOST) {
		key->pid = rec->lost.pid;
		key->names[0] = rec->lost.reason;
		key->names[1] = rec->lost.what;
	} else if (rec->kind == RECORD_SAMPLE && is_state_sample(cat, &rec->sample)) {
		key->pid = rec->sample.pid;
		key->names[0] = rec->sample.event;
	} else if (gpu_time_is_counter(cat, rec)) {
		key->names[0] = rec->counter.quantity;
	} else {
		return false;
	}
	return true;
}

/* GPU work is recorded when it ends, however long before that it began. */
static int64_t recorded_ns(const struct catalog *cat, const struct record *rec)
{
	const struct sample *sample = &rec->sample;

	if (rec->kind == RECORD_RANGE)
		return rec->range.end_ns == UNKNOWN ? INT64_MAX : rec->range.end_ns;
	if (rec->kind != RECORD_SAMPLE)
		return INT64_MAX;
	if (catalog_event_kind(cat, sample->event) != EVENT_KIND_GPU)
		return sample->time_ns;

	int64_t end_ns;

	return __builtin_add_overflow(sample->time_ns, sample->weight, &end_ns) ? INT64_MAX
										: end_ns;
}

static void add_row(struct rows *rows, int64_t grain_ns, const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	const struct row_key key = { sample->time_ns / grain_ns,
				     sample->pid,
				     sample->tid,
				     sample->device,
				     sample->stream,
				     sample->event,
				     sample->stack,
				     sample->comm,
				     rec->origin };
	uint32_t number = intern_add(&rows->keys, KEY_OF(key));

	if (number == rows->list.len) {
		vec_push(&rows->list, *rec);
		rows->list.items[number].sample.cpu = UNKNOWN;
		rows->list.items[number].sample.launch_ns = UNKNOWN;
		return;
	}

	struct sample *row = &rows->list.items[number].sample;

	row->time_ns = MIN(row->time_ns, sample->time_ns);
	row->count = number_add(row->count, sample->count);
	row->weight = number_add(row->weight, sample->weight);
	if (row->bytes == UNKNOWN || sample->bytes == UNKNOWN ||
	    __builtin_add_overflow(row->bytes, sample->bytes, &row->bytes))
		row->bytes = UNKNOWN;
}

static void take_stored(struct sink *sink, const struct record *rec)
{
	struct totals *totals = CONTAINER_OF(sink, struct totals, stored);
	struct state_key key;

	gpu_time_take_stored(&totals->gpu_time, rec);
	if (is_state(sink->cat, rec, &key))
		vec_push(&totals->old_states, *rec);
	else if (rec->kind == RECORD_SAMPLE && totals->out)
		sink_put(totals->out, rec);
	else if (rec->kind == RECORD_SAMPLE)
		vec_push(&totals->rows.list, *rec);
}

static void take_detail(struct sink *sink, const struct record *rec)
{
	struct totals *totals = CONTAINER_OF(sink, struct totals, detail);
	int64_t time_ns = recorded_ns(sink->cat, rec);
	struct state_key key;

	gpu_time_take_detail(&totals->gpu_time, rec,
			     time_ns >= totals->old_cut_ns && time_ns < totals->cut_ns);
	if (is_state(sink->cat, rec, &key)) {
		intern_add(&totals->new_state_keys, KEY_OF(key));
		if (totals->out && rec->kind != RECORD_COUNTER)
			sink_put(totals->out, rec);
		else
			vec_push(&totals->new_states, *rec);
		return;
	}
	if (time_ns < totals->old_cut_ns)
		return;
	if (totals->out)
		sink_put(totals->out, rec);
	else if (rec->kind == RECORD_SAMPLE && time_ns < totals->cut_ns)
		add_row(&totals->rows, totals->grain_ns, rec);
}

static void take_addition(struct sink *sink, const struct record *rec)
{
	struct totals *totals = CONTAINER_OF(sink, struct totals, addition);

	if (rec->kind == RECORD_SAMPLE)
		add_row(&totals->rows, totals->grain_ns, rec);
	else
		vec_push(&totals->new_states, *rec);
}

static bool totals_init(struct totals *totals, const char *dir, struct catalog *cat, int64_t cut_ns,
			struct error *err)
{
	totals->stored = (struct sink){ .cat = cat, .put = take_stored };
	totals->detail = (struct sink){ .cat = cat, .put = take_detail };
	totals->addition = (struct sink){ .cat = cat, .put = take_addition };
	totals->gpu_time.cat = cat;
	totals->path = xasprintf("%s/" RECORDING_TOTALS, dir);
	if (recording_has(dir, RECORDING_TOTALS) &&
	    !reader_read_path(totals->path, &totals->stored, 0, err))
		return false;
	totals->old_cut_ns = origin_seconds(cat, totals->stored.origin, "until", INT64_MIN);
	totals->grain_ns =
		MAX(origin_seconds(cat, totals->stored.origin, "grain", 0), FIRST_GRAIN_NS);
	totals->cut_ns = MAX(cut_ns, totals->old_cut_ns);
	totals->gpu_time.old_cut_ns = totals->old_cut_ns;
	totals->gpu_time.cut_ns = totals->cut_ns;
	return true;
}

static bool is_superseded(const struct totals *totals, const struct record *state)
{
	struct state_key key;

	is_state(totals->stored.cat, state, &key);
	return intern_find(&totals->new_state_keys, KEY_OF(key)) != INTERN_ABSENT;
}

bool totals_join(const char *dir, struct cli_operands files, struct sink *out, struct error *err)
{
	SCOPED(totals) totals = { .out = out };

	if (!totals_init(&totals, dir, out->cat, INT64_MAX, err) ||
	    !reader_read_files(files, &totals.detail, 0, err))
		return false;
	vec_for_each(&totals.old_states, state)
		if (!is_superseded(&totals, state))
			sink_put(out, state);
	gpu_time_put_missed(&totals.gpu_time, out);
	vec_for_each(&totals.new_states, state) {
		gpu_time_scale(&totals.gpu_time, state);
		sink_put(out, state);
	}
	return true;
}

static name_id set_seconds(struct catalog *cat, name_id origin, const char *key, int64_t ns)
{
	char text[NUMBER_MAX_LEN];

	return origin_set(cat, origin, key, slice_between(text, number_put_seconds(text, ns)));
}

static name_id stamp(const struct totals *totals, name_id origin)
{
	struct catalog *cat = totals->stored.cat;

	return set_seconds(cat, set_seconds(cat, origin, "grain", totals->grain_ns), "until",
			   totals->cut_ns);
}

/* Adds the rows up again, by the grain and under the attributes that hold now. */
static void regroup(struct totals *totals)
{
	SCOPED(rows) old = totals->rows;
	name_id from = 0, to = stamp(totals, 0);

	totals->rows = (struct rows){ 0 };
	vec_for_each(&old.list, row) {
		if (row->origin != from)
			to = stamp(totals, from = row->origin);
		row->origin = to;
		add_row(&totals->rows, totals->grain_ns, row);
	}
}

struct totals *totals_open(const char *dir, int64_t cut_ns, struct error *err)
{
	AUTO(totals) *totals = xcalloc(1, sizeof(*totals));
	struct catalog *cat = catalog_new();

	cat->kept_addresses = ADDRESSES_OF_UNNAMED;
	if (!totals_init(totals, dir, cat, cut_ns, err))
		return NULL;
	regroup(totals);
	return TAKE(totals);
}

void totals_free(struct totals *totals)
{
	if (!totals)
		return;
	catalog_free(totals->stored.cat);
	totals_fini(totals);
	free(totals);
}

struct sink *totals_sink(struct totals *totals)
{
	return &totals->detail;
}

static int compare_rows(const void *a, const void *b)
{
	const struct record *one = a, *other = b;

	return COMPARE(one->origin, other->origin)
		       ?: COMPARE(one->sample.time_ns, other->sample.time_ns);
}

static bool spans_several_intervals(const struct totals *totals)
{
	vec_for_each(&totals->rows.list, row)
		if (row->sample.time_ns / totals->grain_ns !=
		    totals->rows.list.items[0].sample.time_ns / totals->grain_ns)
			return true;
	return false;
}

static void settle_grain(struct totals *totals, uint64_t max_bytes)
{
	struct stat file;
	bool is_too_large = !stat(totals->path, &file) && (uint64_t)file.st_size > max_bytes;

	regroup(totals);
	while ((is_too_large || totals->rows.list.len > MAX_ROWS) &&
	       totals->grain_ns <= MAX_GRAIN_NS && spans_several_intervals(totals)) {
		totals->grain_ns *= GRAIN_GROWTH;
		regroup(totals);
		is_too_large = false;
	}
}

struct saver {
	struct output *text;
	struct writer *writer;
	struct compressor *compressor;
};

static void save_record(struct saver *saver, const struct record *rec, name_id origin)
{
	struct record copy = *rec;

	copy.origin = origin;
	sink_put(writer_sink(saver->writer), &copy);
	compressor_add(saver->compressor, buf_slice(&saver->text->buf));
	saver->text->buf.len = 0;
}

bool totals_save(struct totals *totals, uint64_t max_bytes, struct error *err)
{
	AUTO(output) *file = output_open(totals->path, err);

	if (!file)
		return false;

	AUTO(compressor) *compressor = compressor_new(COMPRESSION_ZSTD, file);
	AUTO(output) *text = output_from_fd(-1, totals->path);
	AUTO(writer) *writer = writer_new(totals->stored.cat, text, WRITER_COMPACT);
	struct saver saver = { text, writer, compressor };

	gpu_time_put_missed(&totals->gpu_time, &totals->addition);
	gpu_time_put_open_gaps(&totals->gpu_time, &totals->addition);
	vec_for_each(&totals->new_states, state)
		gpu_time_scale(&totals->gpu_time, state);
	settle_grain(totals, max_bytes);
	vec_sort(&totals->rows.list, compare_rows);
	vec_for_each(&totals->rows.list, row)
		save_record(&saver, row, row->origin);
	vec_for_each(&totals->old_states, state)
		if (!is_superseded(totals, state))
			save_record(&saver, state, stamp(totals, state->origin));
	vec_for_each(&totals->new_states, state)
		save_record(&saver, state, stamp(totals, state->origin));

	/* The last segment gives the cut, even if nothing came before it. */
	writer_restart(writer);
	writer_sink(writer)->origin = stamp(totals, 0);
	sink_advise(writer_sink(writer), "the end of the totals");
	writer_restart(writer);
	compressor_add(compressor, buf_slice(&text->buf));
	return compressor_finish(compressor, err);
}
