#include "tests/support/forge.h"

#include <zstd.h>

#include "base/intern.h"

void forge_fini(struct forge *forge)
{
	vec_fini(&forge->events);
	buf_fini(&forge->records);
	buf_fini(&forge->whole);
}

struct perf_event_attr *forge_event(struct forge *forge, const char *name)
{
	struct forged_event *event = vec_at(&forge->events, forge->events.len);

	event->name = name;
	event->attr = (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						.size = sizeof(event->attr),
						.sample_type = FORGE_LAYOUT,
						.sample_id_all = 1 };
	return &event->attr;
}

static void add_record(struct buf *to, uint32_t type, uint16_t misc, struct slice body)
{
	struct perf_event_header header = { type, misc, sizeof(header) + body.len };

	buf_add(to, KEY_OF(header));
	buf_add(to, body);
}

static void add_padded(struct buf *to, struct slice bytes)
{
	buf_add(to, bytes);
	buf_add(to, slice_head(WORDS(0), -bytes.len % 8));
}

void forge_record(struct forge *forge, uint32_t type, uint16_t misc, struct slice body)
{
	add_record(&forge->records, type, misc, body);
}

void forge_side_record(struct forge *forge, uint32_t type, uint16_t misc, struct slice fields,
		       const char *text)
{
	SCOPED(buf) body = { 0 };

	buf_add(&body, fields);
	if (text)
		add_padded(&body, (struct slice){ text, strlen(text) + 1 });
	buf_add(&body, WORDS(PAIR(forge->pid, forge->tid), forge->time, 1));
	forge_record(forge, type, misc, buf_slice(&body));
}

void forge_comm(struct forge *forge, const char *comm, uint16_t misc)
{
	forge_side_record(forge, PERF_RECORD_COMM, misc, WORDS(PAIR(forge->pid, forge->tid)), comm);
}

void forge_mmap(struct forge *forge, uint64_t start, uint64_t len, uint64_t file_off,
		const char *path)
{
	forge_side_record(forge, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER,
			  WORDS(PAIR(forge->pid, forge->tid), start, len, file_off), path);
}

void forge_fork(struct forge *forge, uint32_t parent_pid)
{
	forge_side_record(
		forge, PERF_RECORD_FORK, 0,
		WORDS(PAIR(forge->pid, parent_pid), PAIR(forge->tid, parent_pid), forge->time),
		NULL);
}

void forge_exit(struct forge *forge)
{
	forge_side_record(forge, PERF_RECORD_EXIT, 0,
			  WORDS(PAIR(forge->pid, 1), PAIR(forge->tid, 1), forge->time), NULL);
}

void forge_round(struct forge *forge)
{
	forge_record(forge, TYPE_FINISHED_ROUND, 0, SLICE(""));
}

void forge_sample(struct forge *forge, struct slice chain)
{
	bool is_user = word_at(chain, 0) == (uint64_t)PERF_CONTEXT_USER;
	SCOPED(buf) body = { 0 };

	buf_add(&body, WORDS(1, word_at(chain, 1), PAIR(forge->pid, forge->tid), forge->time, 1,
			     word_count(chain)));
	buf_add(&body, chain);
	forge_record(forge, PERF_RECORD_SAMPLE,
		     is_user ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL, buf_slice(&body));
}

void forge_compress(struct forge *forge, uint32_t type, size_t step)
{
	SCOPED(buf) plain = forge->records;
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	size_t room = ZSTD_compressBound(step);
	AUTO_FREE char *packed = xmalloc(room);

	forge->records = (struct buf){ 0 };
	for (size_t at = 0; at < plain.len; at += step) {
		ZSTD_inBuffer in = { plain.ptr + at, MIN(step, plain.len - at), 0 };
		ZSTD_outBuffer out = { packed, room, 0 };
		SCOPED(buf) body = { 0 };

		ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush);
		if (type == TYPE_COMPRESSED) {
			buf_add(&body, (struct slice){ packed, out.pos });
		} else {
			buf_add(&body, WORDS(out.pos));
			add_padded(&body, (struct slice){ packed, out.pos });
		}
		forge_record(forge, type, 0, buf_slice(&body));
	}
	ZSTD_freeCCtx(zstd);
}

static void add_event_descriptions(struct buf *to, const struct forge *forge)
{
	buf_add(to, WORDS(PAIR(forge->events.len, sizeof(struct perf_event_attr))));
	vec_for_each(&forge->events, event) {
		size_t size = strlen(event->name) + 1;

		buf_add(to, KEY_OF(event->attr));
		buf_add(to, WORDS(PAIR(1, (size + 7) / 8 * 8)));
		add_padded(to, (struct slice){ event->name, size });
		buf_add(to, WORDS(event - forge->events.items + 1));
	}
}

static void start_pipe(struct forge *forge)
{
	SCOPED(buf) body = { 0 };

	buf_add(&forge->whole, PERF_MAGIC);
	buf_add(&forge->whole, WORDS(PERF_PIPE_HEADER_SIZE));
	for (size_t i = 0; i < forge->events.len; i++) {
		buf_add(&body, KEY_OF(forge->events.items[i].attr));
		buf_add(&body, WORDS(i + 1));
		add_record(&forge->whole, TYPE_ATTR, 0, buf_slice(&body));
		body.len = 0;
	}
	buf_add(&body, WORDS(FEATURE_EVENT_DESC));
	add_event_descriptions(&body, forge);
	add_record(&forge->whole, TYPE_FEATURE, 0, buf_slice(&body));
}

static void start_file(struct forge *forge, bool is_finished)
{
	struct perf_file_header header = {
		.size = sizeof(header),
		.attr_size = sizeof(struct perf_event_attr) + sizeof(struct perf_section),
		.features = { 1 << FEATURE_EVENT_DESC },
	};
	size_t count = forge->events.len;

	memcpy(header.magic, PERF_MAGIC.ptr, sizeof(header.magic));
	header.attrs =
		(struct perf_section){ sizeof(header) + 8 * count, header.attr_size * count };
	header.data.offset = header.attrs.offset + header.attrs.size;
	header.data.size = is_finished ? forge->records.len : 0;
	buf_add(&forge->whole, KEY_OF(header));
	for (size_t i = 0; i < count; i++)
		buf_add(&forge->whole, WORDS(i + 1));
	for (size_t i = 0; i < count; i++) {
		buf_add(&forge->whole, KEY_OF(forge->events.items[i].attr));
		buf_add(&forge->whole, WORDS(sizeof(header) + 8 * i, 8));
	}
}

struct slice forge_finish(struct forge *forge, enum forge_format format, size_t *data_start)
{
	SCOPED(buf) feature = { 0 };

	forge->whole.len = 0;
	if (format == FORGE_PIPE)
		start_pipe(forge);
	else
		start_file(forge, format == FORGE_FILE);
	if (data_start)
		*data_start = forge->whole.len;
	buf_add(&forge->whole, buf_slice(&forge->records));
	if (format == FORGE_FILE) {
		add_event_descriptions(&feature, forge);
		buf_add(&forge->whole,
			WORDS(forge->whole.len + sizeof(struct perf_section), feature.len));
		buf_add(&forge->whole, buf_slice(&feature));
	}
	return buf_slice(&forge->whole);
}
