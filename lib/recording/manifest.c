#include "recording/manifest.h"

#include <errno.h>

#include "base/file.h"
#include "base/number.h"
#include "recording/directory.h"
#include "stream/origin.h"
#include "stream/reader.h"

struct profiler_life {
	int64_t start_ns, end_ns;
};

struct log_reader {
	struct sink sink;
	struct manifest *manifest;
};

void manifest_fini(struct manifest *manifest)
{
	vec_fini(&manifest->records);
	map_fini(&manifest->profilers);
	vec_fini(&manifest->lives);
}

/* Returns whether @label is only for refine, and would mean nothing in a profile. */
static bool absorb_label(struct manifest *manifest, const struct catalog *cat,
			 const struct label *label)
{
	const char *key = catalog_name(cat, label->key).ptr;
	struct slice value = catalog_name(cat, label->value);
	const uint64_t *place = map_get(&manifest->profilers, (uint64_t)label->pid);

	if (!strcmp(key, LABEL_PROFILER)) {
		*map_put(&manifest->profilers, (uint64_t)label->pid) = manifest->lives.len;
		vec_push(&manifest->lives, (struct profiler_life){ INT64_MIN, INT64_MAX });
		return true;
	}
	if (place && !strcmp(key, LABEL_PROFILER_START))
		return number_parse_seconds(value, &manifest->lives.items[*place].start_ns);
	if (place && !strcmp(key, LABEL_PROFILER_END))
		return number_parse_seconds(value, &manifest->lives.items[*place].end_ns);
	if (!strcmp(key, "kernel"))
		manifest->kernel_release = label->value;
	return false;
}

static void take_record(struct sink *sink, const struct record *rec)
{
	struct manifest *manifest = CONTAINER_OF(sink, struct log_reader, sink)->manifest;

	manifest->origin = manifest->origin ?: rec->origin;
	if (rec->kind != RECORD_LABEL || !absorb_label(manifest, sink->cat, &rec->label))
		vec_push(&manifest->records, *rec);
}

static bool read_log(struct manifest *manifest, const char *dir, struct catalog *cat,
		     unsigned flags, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/" RECORDING_LOG, dir);
	struct log_reader reader = { .sink = { .cat = cat, .put = take_record },
				     .manifest = manifest };
	uint64_t version;

	if (!file_is_directory(dir))
		return error_set(err, "%s is not a recording directory", dir);
	if (access(path, F_OK) && errno == ENOENT)
		return true;

	AUTO(input) *in = input_open(path, err);

	if (recording_is_live(dir))
		flags |= READER_IGNORE_LOSS;
	if (!in || !reader_read(in, &reader.sink, flags, err))
		return false;
	manifest->origin = manifest->origin ?: reader.sink.origin;
	manifest->is_too_new =
		number_parse(catalog_name(cat, origin_get(cat, manifest->origin, "recording")),
			     &version) &&
		version > RECORDING_VERSION;
	return !manifest->is_too_new ||
	       error_set(err, "%s was recorded by a newer perfpipe; upgrade this one", dir);
}

bool manifest_read(struct manifest *manifest, const char *dir, struct catalog *cat,
		   struct error *err)
{
	return read_log(manifest, dir, cat, 0, err);
}

bool manifest_read_quietly(struct manifest *manifest, const char *dir, struct catalog *cat,
			   struct error *err)
{
	return read_log(manifest, dir, cat, READER_IGNORE_LOSS, err);
}

bool manifest_is_profiler(const struct manifest *manifest, int64_t pid, int64_t time_ns)
{
	const uint64_t *place = map_get(&manifest->profilers, (uint64_t)pid);
	const struct profiler_life *life = place ? &manifest->lives.items[*place] : NULL;

	return life &&
	       (time_ns == UNKNOWN || (time_ns >= life->start_ns && time_ns <= life->end_ns));
}

name_id manifest_stamp(const struct manifest *manifest, struct catalog *cat, name_id origin)
{
	static const struct {
		const char *key;
		bool replaces;
	} stamps[] = {
		{ "host", true }, { "rank", true }, { "clock", false }, { "realtime_offset", false }
	};

	for (size_t i = 0; i < ARRAY_LEN(stamps); i++) {
		name_id value = origin_get(cat, manifest->origin, stamps[i].key);

		if (value && (stamps[i].replaces || !origin_get(cat, origin, stamps[i].key)))
			origin = origin_set(cat, origin, stamps[i].key, catalog_name(cat, value));
	}
	return origin;
}
