#include "import/gpu/dump.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/buf.h"
#include "base/number.h"
#include "import/guest/definitions.h"
#include "stream/hosts.h"
#include "stream/origin.h"
#include "stream/sniff.h"

/* One process's records. */
struct dump {
	const struct dump_options *options;
	struct sink *sink;
	struct definitions defs;
	name_id origin, comm;
	int64_t pid;
	struct map threads;    /* tid -> its name, and above that whether it is autograd's */
	struct map dimensions; /* a grid's or a block's -> their text */
	uint64_t untimed;
	bool ended;
};

static void dump_fini(struct dump *dump)
{
	definitions_fini(&dump->defs);
	map_fini(&dump->threads);
	map_fini(&dump->dimensions);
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
		map_key(slice_starts_with(comm, SLICE("pt_autograd_")), name_of(dump, comm));
}

static void put_launch(struct dump *dump, const struct raw_record *record)
{
	struct raw_launch raw = RAW_FIELDS(record, launch);
	const uint64_t *thread = map_get(&dump->threads, raw.tid);
	struct call call = definitions_call(&dump->defs, raw.stack, thread && *thread >> 32);
	struct record rec;

	rec.launch = (struct launch){
		.time_ns = time_of(raw.time_ns),
		.pid = dump->pid,
		.tid = raw.tid,
		.correlation = raw.correlation,
		.api = call.api,
		.stack = call.stack,
		.comm = thread ? (name_id)*thread : dump->comm,
	};
	put(dump, RECORD_LAUNCH, &rec);
}

static name_id dimensions_name(struct dump *dump, uint32_t x, uint16_t y, uint16_t z)
{
	uint64_t *known = map_put(&dump->dimensions, map_key(x, (uint32_t)y << 16 | z));

	if (unlikely(!*known)) {
		AUTO_FREE char *text = xasprintf("%" PRIu32 ",%u,%u", x, y, z);

		*known = name_of(dump, slice_of(text));
	}
	return (name_id)*known;
}

static void put_work(struct dump *dump, const struct raw_record *record)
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
		rec.gpu.grid = dimensions_name(dump, kernel.grid_x, kernel.grid_y, kernel.grid_z);
		rec.gpu.block =
			dimensions_name(dump, kernel.block_x, kernel.block_y, kernel.block_z);
		put(dump, RECORD_KERNEL, &rec);
	} else {
		struct raw_transfer transfer = RAW_FIELDS(record, transfer);

		rec.gpu.bytes = (int64_t)MIN(transfer.bytes, INT64_MAX);
		rec.gpu.direction = name_of(dump, RAW_FIXED(transfer.direction));
		put(dump, record->kind == RAW_MEMCPY ? RECORD_MEMCPY : RECORD_MEMSET, &rec);
	}
}

static void put_range(struct dump *dump, const struct raw_record *record)
{
	struct raw_range raw = RAW_FIELDS(record, range);
	struct record rec = { .range = { time_of(raw.start_ns), time_of(raw.end_ns), dump->pid,
					 raw.tid, name_of(dump, RAW_TAIL(record, range, name)) } };

	put(dump, RECORD_RANGE, &rec);
}

/* Spelled as NVML and nvidia-smi do, so that power readings find their GPU. */
static void put_device(struct dump *dump, const struct raw_record *record)
{
	struct raw_device raw = RAW_FIELDS(record, device);
	SCOPED(buf) uuid = { 0 };
	struct record rec;

	buf_add(&uuid, SLICE("GPU"));
	for (size_t i = 0; i < sizeof(raw.uuid); i++) {
		bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;

		buf_printf(&uuid, "%s%02x", starts_group ? "-" : "", raw.uuid[i]);
	}
	rec.label = hosts_uuid_label(dump->sink->cat, dump->pid, raw.device, buf_slice(&uuid));
	put(dump, RECORD_LABEL, &rec);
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
	case RAW_FORGET:
		definitions_add(&dump->defs, record);
		break;
	case RAW_STACK:
		if (!dump->options->skip_launches)
			definitions_add(&dump->defs, record);
		break;
	case RAW_THREAD:
		add_thread(dump, record);
		break;
	case RAW_LAUNCH:
		if (!dump->options->skip_launches)
			put_launch(dump, record);
		break;
	case RAW_KERNEL:
	case RAW_MEMCPY:
	case RAW_MEMSET:
		put_work(dump, record);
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
	case RAW_END:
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
	if (reader->damaged_bytes)
		lose_because(dump, reader->damaged_bytes, SLICE("bytes"), "%s is cut or damaged",
			     name);
	if (header->write_errno)
		lose_because(dump, header->unwritten, records, "they could not be written: %s",
			     strerror((int)header->write_errno));
	else if (!dump->ended)
		lose_because(dump, 0, records,
			     "it was killed, left through _exit() or still runs, so up to its last "
			     "second may be missing");
}

static void dump_process(struct raw_reader *reader, const struct raw_header *header,
			 const struct dump_options *options, struct binaries *binaries,
			 struct sink *sink)
{
	SCOPED(dump) dump = {
		.options = options,
		.sink = sink,
		.defs = { sink->cat, binaries, options, { 0 } },
		.origin = origin_of(sink->cat, header),
		.comm = catalog_add_name(sink->cat, RAW_FIXED(header->comm)),
		.pid = header->pid,
	};

	sink->origin = dump.origin;
	reader->damaged_bytes = 0;
	for (struct raw_record record; raw_read_record(reader, &record);)
		put_record(&dump, &record);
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
