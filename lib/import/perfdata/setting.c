#include "import/perfdata/setting.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/number.h"
#include "import/perfdata/numbered.h"
#include "stream/origin.h"
#include "stream/reader.h"

struct listener {
	struct sink sink;
	name_id kernel_release;
};

static void listen_for_kernel(struct sink *sink, const struct record *rec)
{
	if (rec->kind == RECORD_LABEL &&
	    slice_equal(catalog_name(sink->cat, rec->label.key), SLICE("kernel")))
		CONTAINER_OF(sink, struct listener, sink)->kernel_release = rec->label.value;
}

static char *copy_name(const struct catalog *cat, name_id name)
{
	return name ? xstrdup(catalog_name(cat, name).ptr) : NULL;
}

static void take_recording(struct setting *setting, struct buf *text)
{
	AUTO(catalog) *cat = catalog_new();
	struct listener listener = { .sink = { .cat = cat, .put = listen_for_kernel } };
	const char *newline = slice_find_last(buf_slice(text), '\n');
	struct error ignored;

	/* That perfrec was killed is for the reader of that file to tell. */
	text->len = newline ? (size_t)(newline - text->ptr) : 0;
	buf_add(text, SLICE("\n#end\n"));

	AUTO(input) *in = input_from_memory(buf_slice(text), RECORDING_FILE);

	reader_read(in, &listener.sink, 0, &ignored);
	setting->is_recording = true;
	setting->host = copy_name(cat, origin_get(cat, listener.sink.origin, "host"));
	setting->rank = copy_name(cat, origin_get(cat, listener.sink.origin, "rank"));
	setting->realtime_offset =
		copy_name(cat, origin_get(cat, listener.sink.origin, "realtime_offset"));
	setting->kernel_release = copy_name(cat, listener.kernel_release);
}

static int64_t unix_ns(struct statx_timestamp time)
{
	return (int64_t)((uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec);
}

struct file_times file_times_of(const char *path)
{
	AUTO_FREE char *file = xasprintf("%s%s", path, file_is_directory(path) ? "/data" : "");
	struct statx info;

	if (statx(AT_FDCWD, strcmp(path, "-") ? file : "/dev/stdin", 0,
		  STATX_TYPE | STATX_MTIME | STATX_BTIME, &info) ||
	    !S_ISREG(info.stx_mode))
		return (struct file_times){ 0 };
	return (struct file_times){ info.stx_mask & STATX_BTIME ? unix_ns(info.stx_btime) : 0,
				    unix_ns(info.stx_mtime) };
}

static int64_t last_rotation_ns(const char *directory)
{
	SCOPED(listing) parts = { 0 };
	struct error ignored;

	numbered_files_list(&parts, directory, "perf", ".data", &ignored);
	return parts.len ? file_times_of(parts.items[parts.len - 1]).written_ns : 0;
}

void setting_init(struct setting *setting, const char *directory)
{
	AUTO_FREE char *saved_dir = xasprintf("%s/" SYMBOLS_DIRECTORY, directory);
	AUTO_FREE char *mark = xasprintf("%s/" PACK_MARK_FILE, directory);
	AUTO_FREE char *recording = xasprintf("%s/" RECORDING_FILE, directory);
	SCOPED(buf) text = { 0 };

	*setting = (struct setting){ .directory = xstrdup(directory) };
	if (file_is_directory(saved_dir))
		setting->saved_dir = TAKE(saved_dir);
	setting->is_unpacked = !access(mark, F_OK);
	if (file_read(recording, &text)) {
		take_recording(setting, &text);
		setting->written_ns = last_rotation_ns(directory);
	}
}

void setting_fini(struct setting *setting)
{
	free(setting->directory);
	free(setting->saved_dir);
	free(setting->host);
	free(setting->rank);
	free(setting->realtime_offset);
	free(setting->kernel_release);
	*setting = (struct setting){ 0 };
}

static const char *clock_name(const struct perf_events *events)
{
	if (!events->list.len)
		return NULL;

	const struct perf_event_attr *attr = &events->list.items[0]->attr;

	if (!attr->use_clockid)
		return "perf";
	switch (attr->clockid) {
	case CLOCK_MONOTONIC:
		return "monotonic";
	case CLOCK_REALTIME:
		return "realtime";
	default:
		return NULL;
	}
}

static name_id set_if_known(struct catalog *cat, name_id origin, const char *key, const char *value)
{
	return value ? origin_set(cat, origin, key, slice_of(value)) : origin;
}

name_id setting_origin(const struct setting *setting, const struct perf_header *header,
		       struct catalog *cat)
{
	const char *clock = clock_name(&header->events), *offset = NULL;
	char digits[NUMBER_MAX_LEN + 1];
	name_id origin = set_if_known(cat, 0, "host", header->host ?: setting->host);

	if (setting->realtime_offset && clock && !strcmp(clock, "monotonic")) {
		offset = setting->realtime_offset;
	} else if (header->has_realtime_offset) {
		*number_put_seconds(digits, header->realtime_offset_ns) = '\0';
		offset = digits;
	}
	origin = set_if_known(cat, origin, "rank", setting->rank);
	origin = set_if_known(cat, origin, "clock", clock);
	return set_if_known(cat, origin, "realtime_offset", offset);
}
