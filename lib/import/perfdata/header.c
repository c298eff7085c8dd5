#include "import/perfdata/header.h"

#include "base/buf.h"
#include "base/number.h"

#define MAX_SECTION_SIZE ((uint64_t)256 << 20)
#define MAX_FEATURES_TRIED 64
#define EVENT_TYPE_NAME_SIZE 64
#define TRACING_MAGIC SLICE("\027\010Dtracing")

struct file {
	int fd;
	uint64_t size;
};

void perf_header_fini(struct perf_header *header)
{
	perf_events_fini(&header->events);
	free(header->host);
	free(header->kernel_release);
	free(header->arch);
	intern_fini(&header->paths);
	vec_fini(&header->build_ids);
	arena_fini(&header->arena);
}

static struct slice before_nul(struct slice padded)
{
	const char *nul = slice_find(padded, '\0');

	return nul ? slice_between(padded.ptr, nul) : padded;
}

static struct slice take_text(struct cursor *cur)
{
	return before_nul(cursor_bytes(cur, cursor_u32(cur)));
}

static void take_text_into(struct cursor *cur, char **field)
{
	struct slice text = take_text(cur);

	if (text.len) {
		free(*field);
		*field = xasprintf("%.*s", SLICE_ARGS(text));
	}
}

bool perf_path_is_of_kernel(struct slice path)
{
	return slice_starts_with(path, SLICE("[")) ||
	       slice_search(slice_basename(path), SLICE(".ko"));
}

static void add_build_id(struct perf_header *header, uint16_t misc, struct slice body)
{
	struct cursor cur = cursor_over(body);
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	cursor_u32(&cur); /* the machine, of which only the host matters */

	struct slice id = cursor_bytes(&cur, PERF_BUILD_ID_SIZE);
	uint8_t size = (uint8_t)cursor_u32(&cur);
	struct slice path = cursor_string(&cur);

	if (!cursor_ok(&cur) || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	if (misc & MISC_BUILD_ID_SIZE)
		id = slice_head(id, size);
	/* If perf found a vmlinux, it lists the kernel under that file's path. */
	if (mode == PERF_RECORD_MISC_KERNEL && !perf_path_is_of_kernel(path))
		path = SLICE(PERF_KERNEL_PATH);

	uint32_t number = intern_add(&header->paths, path);

	/* Containers put different files at one path, and the list does not say whose is whose. */
	if (number == header->build_ids.len)
		vec_push(&header->build_ids, arena_copy(&header->arena, id));
	else if (!slice_equal(header->build_ids.items[number], id))
		header->build_ids.items[number].len = 0;
}

struct slice perf_header_build_id(const struct perf_header *header, struct slice path)
{
	uint32_t number = intern_find(&header->paths, path);

	return number == INTERN_ABSENT ? SLICE("") : header->build_ids.items[number];
}

static void take_build_ids(struct perf_header *header, struct cursor *cur)
{
	while (cursor_left(cur)) {
		cursor_u32(cur); /* a type that perf leaves unset */

		uint16_t misc = cursor_u16(cur);
		size_t size = cursor_u16(cur);

		add_build_id(header, misc, cursor_bytes(cur, size - PERF_RECORD_HEADER_SIZE));
	}
}

static void take_event_names(struct perf_header *header, struct cursor *cur)
{
	struct perf_events *events = &header->events;
	uint32_t count = cursor_u32(cur);
	uint32_t attr_size = cursor_u32(cur);

	for (uint32_t i = 0; i < count && cursor_ok(cur); i++) {
		cursor_bytes(cur, attr_size);

		uint32_t id_count = cursor_u32(cur);
		struct slice name = take_text(cur);
		struct slice ids = cursor_bytes(cur, id_count * sizeof(uint64_t));
		struct perf_event *event =
			ids.len ? perf_events_find(events, word_at(ids, 0)) : NULL;

		if (!event && i < events->list.len)
			event = events->list.items[i];
		if (event)
			perf_event_set_name(event, name);
	}
}

/* Before perf 3.12, a table named the tracepoints by their config. */
static void take_event_type(struct perf_events *events, struct cursor *cur)
{
	uint64_t config = cursor_u64(cur);
	struct slice name = cursor_bytes(cur, MIN(cursor_left(cur), EVENT_TYPE_NAME_SIZE));

	vec_for_each(&events->list, event)
		if ((*event)->attr.type == PERF_TYPE_TRACEPOINT && (*event)->attr.config == config)
			perf_event_set_name(*event, before_nul(name));
}

/* @format is a tracepoint's file in tracefs, which starts "name: sched_switch\nID: 316\n". */
static void name_tracepoint(struct perf_events *events, struct slice system, struct slice format)
{
	struct slice name, id;
	uint64_t config;

	if (!slice_strip_prefix(&format, SLICE("name: ")) || !slice_split(&format, '\n', &name) ||
	    !slice_split(&format, '\n', &id) || !slice_strip_prefix(&id, SLICE("ID: ")) ||
	    !number_parse(id, &config))
		return;

	AUTO_FREE char *full_name = xasprintf("%.*s:%.*s", SLICE_ARGS(system), SLICE_ARGS(name));

	vec_for_each(&events->list, event)
		if ((*event)->attr.type == PERF_TYPE_TRACEPOINT &&
		    (*event)->attr.config == config && !(*event)->is_name_recorded)
			perf_event_set_name(*event, slice_of(full_name));
}

static void take_formats(struct perf_events *events, struct slice system, struct cursor *cur)
{
	for (uint32_t count = cursor_u32(cur); count && cursor_ok(cur); count--)
		name_tracepoint(events, system, cursor_bytes(cur, cursor_u64(cur)));
}

/* The layout is that of tracing_data_get() in perf's util/trace-event-info.c. */
static void take_tracing_data(struct perf_header *header, struct cursor *cur)
{
	if (!slice_equal(cursor_bytes(cur, TRACING_MAGIC.len), TRACING_MAGIC))
		return;
	cursor_string(cur); /* the version */
	cursor_u16(cur);    /* the byte order, and the size of a long */
	cursor_u32(cur);    /* the size of a page */
	for (int i = 0; i < 2; i++) {
		cursor_string(cur); /* "header_page", then "header_event" */
		cursor_bytes(cur, cursor_u64(cur));
	}
	take_formats(&header->events, SLICE("ftrace"), cur);
	for (uint32_t systems = cursor_u32(cur); systems && cursor_ok(cur); systems--)
		take_formats(&header->events, cursor_string(cur), cur);
}

void perf_header_add_tracing_data(struct perf_header *header, struct slice data)
{
	struct cursor cur = cursor_over(data);

	take_tracing_data(header, &cur);
}

static void take_clock(struct perf_header *header, struct cursor *cur)
{
	uint32_t version = cursor_u32(cur);

	cursor_u32(cur); /* the clock, which the events give too */

	uint64_t realtime_ns = cursor_u64(cur);
	uint64_t clock_ns = cursor_u64(cur);

	header->has_realtime_offset = version == 1 && cursor_ok(cur);
	header->realtime_offset_ns = (int64_t)(realtime_ns - clock_ns);
}

typedef void feature_reader(struct perf_header *header, struct cursor *cur);

static void take_host(struct perf_header *header, struct cursor *cur)
{
	take_text_into(cur, &header->host);
}

static void take_release(struct perf_header *header, struct cursor *cur)
{
	take_text_into(cur, &header->kernel_release);
}

static void take_arch(struct perf_header *header, struct cursor *cur)
{
	take_text_into(cur, &header->arch);
}

/* NULL for a feature that says nothing about stacks. */
static feature_reader *reader_of(uint64_t feature)
{
	static feature_reader *const readers[] = {
		[FEATURE_TRACING_DATA] = take_tracing_data,
		[FEATURE_BUILD_ID] = take_build_ids,
		[FEATURE_HOSTNAME] = take_host,
		[FEATURE_OS_RELEASE] = take_release,
		[FEATURE_ARCH] = take_arch,
		[FEATURE_EVENT_DESC] = take_event_names,
		[FEATURE_CLOCK_DATA] = take_clock,
	};

	return feature < ARRAY_LEN(readers) ? readers[feature] : NULL;
}

static void take_attr_record(struct perf_events *events, struct slice body)
{
	struct cursor cur = cursor_over(body);

	cursor_u32(&cur); /* the type */

	size_t size = cursor_u32(&cur) ?: PERF_ATTR_SIZE_VER0;

	if (size <= body.len)
		perf_events_add(events, slice_head(body, size), slice_skip(body, size));
}

static void take_event_update(struct perf_events *events, struct cursor *cur)
{
	uint64_t what = cursor_u64(cur);
	struct perf_event *event = perf_events_find(events, cursor_u64(cur));

	if (event && what == EVENT_UPDATE_NAME)
		perf_event_set_name(event, cursor_string(cur));
}

void perf_header_update(struct perf_header *header, const struct perf_record *rec)
{
	struct cursor cur = cursor_over(rec->body);
	feature_reader *reader;

	switch (rec->type) {
	case TYPE_ATTR:
		take_attr_record(&header->events, rec->body);
		break;
	case TYPE_EVENT_TYPE:
		take_event_type(&header->events, &cur);
		break;
	case TYPE_EVENT_UPDATE:
		take_event_update(&header->events, &cur);
		break;
	case TYPE_BUILD_ID:
		add_build_id(header, rec->misc, rec->body);
		break;
	case TYPE_FEATURE:
		reader = reader_of(cursor_u64(&cur));
		if (reader)
			reader(header, &cur);
		break;
	}
}

static bool file_has(struct file file, struct perf_section section)
{
	return section.offset <= file.size && section.size <= file.size - section.offset;
}

/* Replaces the contents of @to. */
static bool read_section(struct file file, struct perf_section section, struct buf *to)
{
	to->len = 0;
	if (!file_has(file, section) || section.size > MAX_SECTION_SIZE)
		return false;
	if (pread(file.fd, buf_reserve(to, section.size), section.size, (off_t)section.offset) !=
	    (ssize_t)section.size)
		return false;
	to->len = section.size;
	return true;
}

static struct perf_section take_section(struct cursor *cur)
{
	uint64_t offset = cursor_u64(cur);

	return (struct perf_section){ offset, cursor_u64(cur) };
}

static bool read_events(struct perf_events *events, struct file file,
			const struct perf_file_header *start)
{
	SCOPED(buf) attrs = { 0 };
	SCOPED(buf) ids = { 0 };
	uint64_t id_bytes = 0;

	if (start->attr_size <= sizeof(struct perf_section) ||
	    !read_section(file, start->attrs, &attrs))
		return false;

	struct cursor cur = cursor_over(buf_slice(&attrs));

	while (cursor_left(&cur) >= start->attr_size) {
		struct slice attr =
			cursor_bytes(&cur, start->attr_size - sizeof(struct perf_section));

		/* An event whose ids are unreadable still has its place in the order. */
		read_section(file, take_section(&cur), &ids);
		id_bytes += ids.len;
		if (id_bytes > file.size || !perf_events_add(events, attr, buf_slice(&ids)))
			return false;
	}
	return events->list.len;
}

static bool has_feature(const struct perf_file_header *start, unsigned feature)
{
	return start->features[feature / 64] >> feature % 64 & 1;
}

/* The first feature comes right after the table, where perf leaves room for each that it tried. */
static bool follows_table(struct perf_section first, uint64_t table_offset)
{
	uint64_t table_size = first.offset - table_offset;

	return table_size % sizeof(first) == 0 &&
	       table_size <= MAX_FEATURES_TRIED * sizeof(first) && first.size <= MAX_SECTION_SIZE;
}

/* A table after the records locates the features that the header's bits announce. */
static void read_features(struct perf_header *header, struct file file,
			  const struct perf_file_header *start, struct perf_layout *layout)
{
	SCOPED(buf) bytes = { 0 };
	struct perf_section entry = { layout->data_end, sizeof(entry) };

	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!has_feature(start, feature))
			continue;
		if (!read_section(file, entry, &bytes)) {
			layout->state = LAYOUT_NO_FEATURES;
			return;
		}

		struct cursor cur = cursor_over(buf_slice(&bytes));
		struct perf_section section = take_section(&cur);
		feature_reader *reader = reader_of(feature);

		if (!file_has(file, section) || (section.size && section.offset < entry.offset)) {
			layout->state = LAYOUT_NO_FEATURES;
			/* No table starts here: bytes were put in or taken out before it. */
			if (entry.offset == layout->data_end &&
			    !follows_table(section, entry.offset)) {
				layout->data_end = UINT64_MAX;
				return;
			}
		} else if (reader && read_section(file, section, &bytes)) {
			cur = cursor_over(buf_slice(&bytes));
			reader(header, &cur);
		}
		entry.offset += sizeof(entry);
	}
}

struct perf_layout perf_header_read(struct perf_header *header, int fd, uint64_t file_size)
{
	struct file file = { fd, file_size };
	struct perf_file_header start;
	struct perf_layout layout = { .state = LAYOUT_NO_EVENTS };

	if (pread(fd, &start, sizeof(start), 0) != sizeof(start) ||
	    !read_events(&header->events, file, &start))
		return layout;
	layout.data_start = start.data.offset;
	layout.data_end = UINT64_MAX;
	layout.state = LAYOUT_UNFINISHED;
	if (!start.data.size || start.data.size > UINT64_MAX / 2 - start.data.offset)
		return layout;
	layout.data_end = start.data.offset + start.data.size;
	layout.state = LAYOUT_WHOLE;
	read_features(header, file, &start, &layout);
	return layout;
}
