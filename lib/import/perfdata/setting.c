#include "import/perfdata/setting.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/number.h"
#include "recording/manifest.h"
#include "recording/recording.h"
#include "stream/origin.h"

static char *copy_name(const struct catalog *cat, name_id name)
{
	return name ? xstrdup(catalog_name(cat, name).ptr) : NULL;
}

static void take_manifest(struct setting *setting)
{
	AUTO(catalog) *cat = catalog_new();
	SCOPED(manifest) manifest = { 0 };
	struct error ignored;

	manifest_read_quietly(&manifest, setting->directory, cat, &ignored);
	setting->is_recording = true;
	setting->host = copy_name(cat, origin_get(cat, manifest.origin, "host"));
	setting->rank = copy_name(cat, origin_get(cat, manifest.origin, "rank"));
	setting->realtime_offset =
		copy_name(cat, origin_get(cat, manifest.origin, "realtime_offset"));
	setting->kernel_release = copy_name(cat, manifest.kernel_release);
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

	recording_list_perf_files(&parts, directory, RECORDING_PERF);
	return parts.len ? file_times_of(parts.items[parts.len - 1]).written_ns : 0;
}

void setting_init(struct setting *setting, const char *directory)
{
	*setting = (struct setting){ .directory = xstrdup(directory),
				     .saved_dir = recording_symbols_dir(directory),
				     .is_unpacked = recording_has(directory, RECORDING_PACK_MARK) };
	if (recording_has(directory, RECORDING_LOG)) {
		take_manifest(setting);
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
