#include "import/gpu/dump.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/buf.h"
#include "base/number.h"
#include "import/gpu/definitions.h"
#include "import/gpu/graft.h"
#include "stream/gpu_names.h"
#include "stream/hosts.h"
#include "stream/origin.h"
#include "stream/sniff.h"

#define MAX_DEVICES 128
#define LIST_KINDS (RAW_MEMORY_OF_LIBRARIES + 1)

/* The memory of one device at one moment, by stack. */
struct memory_list {
	VEC(struct sample) samples;
};

/* One file's records. */
struct dump {
	const struct dump_options *options;
	struct sink *sink;
	struct definitions defs;
	name_id origin, comm;
	int64_t pid;
	struct map threads;  /* tid -> its name, and above that whether it is autograd's */
	struct map captured; /* graph and node -> the stack that the stream last gave for it */
	uint64_t untimed, undefined;
	bool ended, is_continued;

	/* The list that is being read, and the last of each kind that is replaced by the next. */
	uint64_t list_kind, list_device, list_ns;
	VEC(struct memory_list) lists; /* by device and kind */
};

static void dump_fini(struct dump *dump)
{
	definitions_fini(&dump->defs);
	map_fini(&dump->threads);
	map_fini(&dump->captured);
	vec_for_each(&dump->lists, list)
		vec_fini(&list->samples);
	vec_fini(&dump->lists);
}

static int64_t time_of(uint64_t ns)
{
	return ns && ns <= INT64_MAX ? (int64_t)ns : UNKNOWN;
}

static name_id name_of(struct dump *dump, struct slice text)
{
	return catalog_add_name(dump->sink->cat, text);
}

static void put(struct dump *dump, enum record_kind kind, struct record *rec)
{
	rec->kind = kind;
	rec->origin = dump->origin;
	rec->rest = 0;
	sink_put(dump->sink, rec);
}

static void lose(struct dump *dump, int64_t time_ns, uint64_t count, struct slice what,
		 struct slice reason)
{
	struct lost lost = {
		.time_ns = time_ns,
		.pid = dump->pid,
		.source = name_of(dump, SLICE("cupti")),
		.count = count && count <= INT64_MAX ? (int64_t)count : UNKNOWN,
		.reason = name_of(dump, reason),
		.what = name_of(dump, what),
	};

	sink_put_lost(dump->sink, &lost);
}

static void add_thread(struct dump *dump, const struct raw_record *record)
{
	struct raw_thread raw = RAW_FIELDS(record, thread);
	struct slice comm = RAW_FIXED(raw.comm);

	*map_put(&dump->threads, raw.tid) =
		map_key(slice_starts_with(comm, SLICE(AUTOGRAD_THREAD)), name_of(dump, comm));
}

static void put_launch(struct dump *dump, struct raw_launch raw)
{
	const uint64_t *thread = dump->threads.len ? map_get(&dump->threads, raw.tid) : NULL;
	const struct call *call = definitions_call(&dump->defs, raw.stack, thread && *thread >> 32);
	struct record rec;

	if (dump->options->skip_launches)
		return;
	rec.launch = (struct launch){
		.time_ns = time_of(raw.time_ns),
		.pid = dump->pid,
		.tid = raw.tid,
		.correlation = raw.correlation,
		.api = call->api,
		.stack = call->stack,
		.comm = thread ? (name_id)*thread : call->comm ?: dump->comm,
	};
	put(dump, RECORD_LAUNCH, &rec);
}

/* Version 1 has a record for each piece of work. */
static void put_work_record(struct dump *dump, const struct raw_record *record)
{
	struct raw_work raw = RAW_FIELDS(record, work);
	struct record rec;

	rec.gpu = (struct gpu_work){
		.start_ns = time_of(raw.start_ns),
		.end_ns = time_of(raw.end_ns),
		.pid = dump->pid,
		.correlation = raw.correlation,
		.device = raw.device,
		.stream = raw.stream,
		.graph = raw.graph ? raw.graph : UNKNOWN,
		.node = raw.graph ? raw.node : UNKNOWN,
		.bytes = UNKNOWN,
	};
	if (rec.gpu.start_ns == UNKNOWN || rec.gpu.end_ns < rec.gpu.start_ns) {
		dump->untimed++;
	} else if (record->kind == RAW_KERNEL) {
		struct raw_kernel kernel = RAW_FIELDS(record, kernel);

		rec.gpu.name = definitions_kernel(&dump->defs, kernel.name);
		rec.gpu.grid = definitions_dimensions(&dump->defs, kernel.grid_x, kernel.grid_y,
						      kernel.grid_z);
		rec.gpu.block = definitions_dimensions(&dump->defs, kernel.block_x, kernel.block_y,
						       kernel.block_z);
		put(dump, RECORD_KERNEL, &rec);
	} else {
		struct raw_transfer transfer = RAW_FIELDS(record, transfer);

		rec.gpu.bytes = (int64_t)MIN(transfer.bytes, INT64_MAX);
		rec.gpu.direction = name_of(dump, RAW_FIXED(transfer.direction));
		put(dump, record->kind == RAW_MEMCPY ? RECORD_MEMCPY : RECORD_MEMSET, &rec);
	}
}

static struct sample sample_of(struct dump *dump, const struct call *call, uint64_t time_ns)
{
	struct sample sample = SAMPLE_INIT;

	sample.time_ns = time_of(time_ns);
	sample.pid = dump->pid;
	sample.stack = call->stack;
	sample.comm = call->comm ?: dump->comm;
	return sample;
}

static void put_sample(struct dump *dump, struct sample sample, const char *event, const char *unit)
{
	struct record rec = { .sample = sample };

	rec.sample.event = catalog_add_event(dump->sink->cat, slice_of(event), slice_of(unit));
	put(dump, RECORD_SAMPLE, &rec);
}

static void put_capture(struct dump *dump, const struct shape *shape)
{
	const struct gpu_work *work = &shape->work;
	uint64_t *known =
		map_put(&dump->captured, map_key((uint32_t)work->graph, (uint32_t)work->node));
	struct record rec;

	if (*known == shape->maker.stack)
		return;
	*known = shape->maker.stack;
	rec.capture = (struct capture){ dump->pid, work->graph, work->node, shape->maker.stack };
	put(dump, RECORD_CAPTURE, &rec);
}

static void put_migration(struct dump *dump, const struct shape *shape, uint64_t start_ns,
			  uint64_t duration_ns)
{
	struct sample sample = sample_of(dump, &shape->maker, start_ns);

	sample.weight = duration_ns;
	sample.device = shape->work.device;
	sample.bytes = shape->work.bytes;
	put_sample(dump, sample, EVENT_GPU, UNIT_NS);
}

static void put_work(struct dump *dump, const struct raw_items *item)
{
	const struct shape *shape =
		definitions_shape(&dump->defs, (uint32_t)item->ids[RAW_OP_WORK]);
	uint64_t end_ns = item->times_ns[RAW_OP_WORK], start_ns = end_ns - item->duration_ns;
	struct record rec;

	if (unlikely(!shape)) {
		dump->undefined++;
	} else if (unlikely(!start_ns || end_ns < start_ns || end_ns > INT64_MAX)) {
		dump->untimed++;
	} else if (unlikely(shape->type == RAW_SHAPE_MIGRATION)) {
		put_migration(dump, shape, start_ns, item->duration_ns);
	} else {
		if (shape->work.graph != UNKNOWN)
			put_capture(dump, shape);
		rec.gpu = shape->work;
		rec.gpu.start_ns = (int64_t)start_ns;
		rec.gpu.end_ns = (int64_t)end_ns;
		rec.gpu.pid = dump->pid;
		rec.gpu.correlation = (uint32_t)item->correlation;
		put(dump,
		    shape->type == RAW_SHAPE_KERNEL   ? RECORD_KERNEL
		    : shape->type == RAW_SHAPE_MEMCPY ? RECORD_MEMCPY
						      : RECORD_MEMSET,
		    &rec);
	}
}

static void put_wait(struct dump *dump, const struct raw_items *item)
{
	const struct call *call =
		definitions_call(&dump->defs, (uint32_t)item->ids[RAW_OP_WAIT], false);
	struct sample sample = sample_of(dump, call, item->times_ns[RAW_OP_WAIT]);

	sample.tid = (uint32_t)item->tid;
	sample.weight = item->duration_ns;
	put_sample(dump, sample, EVENT_GPU_WAIT, UNIT_NS);
}

static struct memory_list *current_list(struct dump *dump)
{
	return vec_at(&dump->lists, dump->list_device * LIST_KINDS + dump->list_kind);
}

static void start_list(struct dump *dump, const struct raw_items *item)
{
	bool is_known = item->ids[RAW_OP_MEMORY] < LIST_KINDS && item->device < MAX_DEVICES;

	dump->list_kind = is_known ? item->ids[RAW_OP_MEMORY] : 0;
	dump->list_device = is_known ? item->device : 0;
	dump->list_ns = item->times_ns[RAW_OP_MEMORY];
	current_list(dump)->samples.len = 0;
}

static void add_to_list(struct dump *dump, const struct raw_items *item)
{
	struct catalog *cat = dump->sink->cat;
	const struct call *call =
		definitions_call(&dump->defs, (uint32_t)item->ids[RAW_OP_BYTES], false);
	struct sample sample = sample_of(dump, call, dump->list_ns);
	struct memory_list *list = current_list(dump);

	if (!sample.stack)
		sample.stack = graft_leaf(
			cat, (struct stack){ 0 },
			catalog_add_symbol(cat, SLICE(MARKER_UNATTRIBUTED), FRAME_MARKER));
	sample.device = (int64_t)dump->list_device;
	sample.count = MAX(item->blocks, 1);
	sample.weight = item->bytes;
	if (dump->list_kind == RAW_MEMORY_ALLOCATED)
		put_sample(dump, sample, EVENT_GPU_ALLOC, UNIT_BYTES);
	else if (dump->list_kind == RAW_MEMORY_REFUSED)
		put_sample(dump, sample, EVENT_GPU_OOM, UNIT_BYTES);
	else if (dump->list_kind)
		vec_push(&list->samples, sample);
}

static void put_label(struct dump *dump, struct slice key, struct slice value)
{
	struct record rec = { .label = { dump->pid, name_of(dump, key), name_of(dump, value) } };

	put(dump, RECORD_LABEL, &rec);
}

static void put_library_bytes(struct dump *dump, const struct sample *sample)
{
	AUTO_FREE char *key = xasprintf("gpu%" PRId64 ".library-bytes", sample->device);
	AUTO_FREE char *bytes = xasprintf("%" PRIu64, sample->weight);

	put_label(dump, slice_of(key), slice_of(bytes));
}

/* If the process went on in another file, that has the lists as they were later. */
static void put_last_lists(struct dump *dump)
{
	for (size_t i = 0; i < dump->lists.len && !dump->is_continued; i++) {
		vec_for_each(&dump->lists.items[i].samples, sample) {
			if (i % LIST_KINDS == RAW_MEMORY_AT_PEAK)
				put_sample(dump, *sample, EVENT_GPU_MEMORY, UNIT_BYTES);
			else if (i % LIST_KINDS == RAW_MEMORY_AT_REFUSAL)
				put_sample(dump, *sample, EVENT_GPU_OOM_HELD, UNIT_BYTES);
			else
				put_library_bytes(dump, sample);
		}
	}
}

static void put_pack(struct dump *dump, const struct raw_record *record)
{
	struct raw_items item = raw_items_of(record);

	for (enum raw_op op; (op = raw_next_item(&item));) {
		if (op == RAW_OP_LAUNCH)
			put_launch(dump,
				   (struct raw_launch){ .correlation = (uint32_t)item.correlation,
							.time_ns = item.times_ns[op],
							.tid = (uint32_t)item.tid,
							.stack = (uint32_t)item.ids[op] });
		else if (op == RAW_OP_WORK)
			put_work(dump, &item);
		else if (op == RAW_OP_WAIT)
			put_wait(dump, &item);
		else if (op == RAW_OP_MEMORY)
			start_list(dump, &item);
		else if (op == RAW_OP_BYTES)
			add_to_list(dump, &item);
	}
}

static void put_unseen(struct dump *dump, const struct raw_record *record)
{
	struct raw_unseen raw = RAW_FIELDS(record, unseen);
	struct record rec = { .range = { time_of(raw.start_ns), time_of(raw.end_ns), dump->pid,
					 UNKNOWN, name_of(dump, SLICE(MARKER_UNSEEN_GPU_WORK)) } };

	put(dump, RECORD_RANGE, &rec);
}

static void put_range(struct dump *dump, const struct raw_record *record)
{
	struct raw_range raw = RAW_FIELDS(record, range);
	struct record rec = { .range = { time_of(raw.start_ns), time_of(raw.end_ns), dump->pid,
					 raw.tid, name_of(dump, RAW_TAIL(record, range, name)) } };

	put(dump, RECORD_RANGE, &rec);
}

/* As NVML and nvidia-smi write it, so that power readings find their GPU. */
static char *format_uuid(const char *prefix, const uint8_t uuid[16])
{
	SCOPED(buf) text = { 0 };

	for (size_t i = 0; i < 16; i++) {
		bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;

		buf_printf(&text, "%s%02x", starts_group ? "-" : "", uuid[i]);
	}
	return xasprintf("%s%.*s", prefix, SLICE_ARGS(buf_slice(&text)));
}

static void put_device(struct dump *dump, const struct raw_record *record)
{
	static const uint8_t no_uuid[16];
	struct raw_device raw = { 0 };
	struct record rec;

	memcpy(&raw, record->bytes.ptr, MIN(record->bytes.len, sizeof(raw)));

	AUTO_FREE char *uuid = format_uuid("GPU", raw.uuid);
	AUTO_FREE char *slice_uuid = format_uuid("MIG", raw.mig_uuid);
	AUTO_FREE char *slice_key = xasprintf("gpu%" PRIu32 ".mig", raw.device);

	rec.label = hosts_uuid_label(dump->sink->cat, dump->pid, raw.device, slice_of(uuid));
	put(dump, RECORD_LABEL, &rec);
	if (memcmp(raw.mig_uuid, no_uuid, sizeof(no_uuid)) != 0)
		put_label(dump, slice_of(slice_key), slice_of(slice_uuid));
}

static void put_lost(struct dump *dump, const struct raw_record *record)
{
	struct raw_lost raw = RAW_FIELDS(record, lost);

	lose(dump, time_of(raw.time_ns), raw.count, RAW_FIXED(raw.what),
	     RAW_TAIL(record, lost, reason));
}

static void put_record(struct dump *dump, const struct raw_record *record)
{
	switch (record->kind) {
	case RAW_TEXT:
	case RAW_MODULE:
	case RAW_FRAME:
	case RAW_STACK:
	case RAW_SHAPE:
	case RAW_FORGET:
		definitions_add(&dump->defs, record);
		break;
	case RAW_PACK:
		put_pack(dump, record);
		break;
	case RAW_THREAD:
		add_thread(dump, record);
		break;
	case RAW_LAUNCH:
		put_launch(dump, RAW_FIELDS(record, launch));
		break;
	case RAW_KERNEL:
	case RAW_MEMCPY:
	case RAW_MEMSET:
		put_work_record(dump, record);
		break;
	case RAW_RANGE:
		put_range(dump, record);
		break;
	case RAW_DEVICE:
		put_device(dump, record);
		break;
	case RAW_LOST:
		put_lost(dump, record);
		break;
	case RAW_NOTE:
		sink_note(dump->sink, "%.*s", SLICE_ARGS(RAW_TAIL(record, note, text)));
		break;
	case RAW_UNSEEN:
		put_unseen(dump, record);
		break;
	case RAW_CONTINUED:
	case RAW_END:
		dump->is_continued = record->kind == RAW_CONTINUED;
		dump->ended = true;
		break;
	}
}

static name_id origin_of(struct catalog *cat, const struct raw_header *header)
{
	char offset[NUMBER_MAX_LEN];
	char *offset_end = number_put_seconds(offset, header->realtime_offset_ns);
	name_id origin = 0;

	if (header->host[0])
		origin = origin_set(cat, origin, "host", RAW_FIXED(header->host));
	origin = origin_set(cat, origin, "clock", SLICE("monotonic"));
	return origin_set(cat, origin, "realtime_offset", slice_between(offset, offset_end));
}

PRINTF_LIKE(4, 5)
static void lose_because(struct dump *dump, uint64_t count, struct slice what, const char *reason,
			 ...)
{
	SCOPED(buf) text = { 0 };
	va_list args;

	va_start(args, reason);
	buf_vprintf(&text, reason, args);
	va_end(args);
	lose(dump, UNKNOWN, count, what, buf_slice(&text));
}

static void report_losses(struct dump *dump, const struct raw_header *header,
			  const struct raw_reader *reader)
{
	const char *name = input_name(reader->in);
	struct slice records = SLICE("GPU records");

	if (dump->untimed)
		lose_because(dump, dump->untimed, records,
			     "%s: their timestamps are zero or reversed", name);
	if (dump->undefined)
		lose_because(dump, dump->undefined, records,
			     "%s: what they were is in a damaged part", name);
	if (reader->damaged_bytes)
		lose_because(dump, reader->damaged_bytes, SLICE("bytes"), "%s is cut or damaged",
			     name);
	if (header->write_errno)
		lose_because(dump, header->unwritten, records, "they could not be written: %s",
			     strerror((int)header->write_errno));
	else if (!dump->ended)
		lose_because(dump, 0, records,
			     "%s has no end: its process was killed, left through _exit() or still "
			     "runs, so up to its last second may be missing",
			     name);
}

static void dump_process(struct raw_reader *reader, const struct raw_header *header,
			 const struct dump_options *options, struct binaries *binaries,
			 struct sink *sink)
{
	SCOPED(dump) dump = {
		.options = options,
		.sink = sink,
		.defs = { .cat = sink->cat, .binaries = binaries, .options = options },
		.origin = origin_of(sink->cat, header),
		.comm = catalog_add_name(sink->cat, RAW_FIXED(header->comm)),
		.pid = header->pid,
	};
	struct raw_record record;

	sink->origin = dump.origin;
	reader->damaged_bytes = 0;
	if (header->version == 1)
		put_label(&dump, SLICE(LABEL_UNMARKED_CAPTURES), SLICE("yes"));
	for (uint64_t damaged_bytes = 0; raw_read_record(reader, &record);) {
		/* Entries after damage may be of another list than those before it. */
		if (reader->damaged_bytes != damaged_bytes)
			dump.list_kind = 0;
		damaged_bytes = reader->damaged_bytes;
		put_record(&dump, &record);
	}
	put_last_lists(&dump);
	report_losses(&dump, header, reader);
}

bool dump_input(struct input *in, const struct dump_options *options, struct binaries *binaries,
		struct sink *sink, struct error *err)
{
	struct raw_reader reader = { .in = in };
	struct raw_header header;
	enum raw_start start = raw_read_header(&reader, &header);

	if (start == RAW_START_FOREIGN)
		return sniff_refuse(in, sniff_input(in), err);
	if (start == RAW_START_NONE && !input_damage(in))
		sink_lose(sink, UNKNOWN, "GPU records",
			  "%s is empty: the disk was full, or the process died as CUDA started",
			  input_name(in));
	for (; start == RAW_START_OK; start = raw_read_header(&reader, &header))
		dump_process(&reader, &header, options, binaries, sink);
	if (start == RAW_START_NEWER)
		return error_set(err,
				 "%s: GPU records of version %" PRIu32 ", and this perfpipe "
				 "reads up to %d; use a newer one",
				 input_name(in), header.version, RAW_VERSION);
	if (start != RAW_START_NONE)
		sink_lose(sink, UNKNOWN, "GPU records", "%s is cut in its header", input_name(in));
	if (input_damage(in))
		sink_lose(sink, UNKNOWN, "GPU records", "%s: %s", input_name(in), input_damage(in));
	return true;
}
